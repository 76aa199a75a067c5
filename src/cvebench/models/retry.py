"""The one retry policy, and what to tell the user when it gives up."""

import random
from collections import Counter

from cvebench.config import Retry
from cvebench.models.errors import Fault, RequestFailed
from cvebench.models.routing import Provider

TRANSIENT = frozenset(
    {
        Fault.RATE_LIMIT,
        Fault.OVERLOADED,
        Fault.OUTAGE,
        Fault.UNREACHABLE,
        Fault.MALFORMED,
        Fault.SILENCE,
        Fault.HARD_TIMEOUT,
    }
)

PATIENCE_FACTOR = 4
_OUTAGES = (Fault.OVERLOADED, Fault.OUTAGE, Fault.UNREACHABLE)

_UNKNOWN_MODEL = "{name} does not know the model ({said}). Check its id, and {url} if you set it."
_ADVICE = {
    Fault.RATE_LIMIT: "{name} keeps limiting the rate ({said}). Resume later.",
    Fault.UNREACHABLE: "Cannot reach {name} ({said}). Check the network and {url}.",
    Fault.SILENCE: "{name} does not answer ({said}). Check {url}, or raise --http-timeout.",
    Fault.HARD_TIMEOUT: "{name} is too slow ({said}). Check {url}, or raise --hard-timeout.",
    Fault.MALFORMED: "{name} sends broken replies ({said}). Check {url}.",
    Fault.NO_CLIENT: "Cannot set up a client for {name} ({said}). Check the proxy and certificate variables.",
    Fault.NO_CREDIT: "{name} is out of credit ({said}). Add credit or raise its spending limit.",
    Fault.BAD_KEY: "{name} does not accept the key ({said}). Check {key}.",
    Fault.NO_WORKSPACE: "{name} needs a workspace ({said}). Set ANTHROPIC_WORKSPACE_ID in .env.",
    Fault.FORBIDDEN: "{name} forbids the request ({said}). Check {key}, and any gateway or firewall on the way.",
    Fault.UNKNOWN_MODEL: _UNKNOWN_MODEL,
    Fault.NOT_FOUND: _UNKNOWN_MODEL,
    Fault.TOO_LARGE: "One request is above {name}'s limit on tokens a minute ({said}). Waiting cannot help: "
    "raise the account's limit, or lower --max-tokens.",
    Fault.EFFORT_REFUSED: "{name} refuses this effort for the model ({said}). Choose another, or none.",
    Fault.REJECTED: "{name} rejects the request ({said}). Resume to try it again. If it stays, check the "
    "server's log, --max-tokens, and that the model can call tools.",
    Fault.CONTEXT_FULL: "The model's context is too small ({said}). Enlarge it, or lower --max-tokens.",
    Fault.POLICY_BLOCK: "{name} is paused after three policy blocks in a row ({said}). More could get the "
    "account suspended: ask the provider for security research access before you resume.",
}


def advise(fault: Fault, provider: Provider, said: str) -> str:
    """One line with the cause, in the provider's words, and the way out."""
    advice = _ADVICE.get(fault, "{name} is down ({said}). Try again later.")
    return advice.format(name=provider.name, said=said, key=provider.key_variable, url=provider.url_variable)


class Retries:
    """The failures of one turn so far."""

    def __init__(self, policy: Retry, *, is_patient: bool = False) -> None:
        """A patient one waits out a longer outage, for a conversation that may not survive being cut."""
        self._policy = policy
        self._is_patient = is_patient
        self._seen: Counter[Fault] = Counter()
        self._backoff_s = policy.first_wait_s
        self._rate_limited_s = 0.0

    def wait_after(self, failure: RequestFailed) -> float | None:
        """Seconds to wait before the next try, or None if there is to be none."""
        if failure.fault not in TRANSIENT:
            return None
        self._seen[failure.fault] += 1
        self._backoff_s = min(self._backoff_s, self._policy.max_wait_s)
        wait_s = max(self._backoff_s * random.uniform(0.75, 1), failure.retry_after_s or 0)
        self._backoff_s *= 2
        if failure.fault is Fault.RATE_LIMIT:
            self._rate_limited_s += wait_s
            return wait_s if self._rate_limited_s <= self._policy.rate_limit_patience_s else None
        unpaid = sum(self._seen[fault] for fault in _OUTAGES) if self._is_patient else 0
        if (
            self._seen.total() - self._seen[Fault.RATE_LIMIT] - unpaid >= self._policy.tries
            or unpaid >= PATIENCE_FACTOR * self._policy.tries
            or self._seen[Fault.HARD_TIMEOUT] >= self._policy.hard_timeout_tries
            or (failure.retry_after_s or 0) > self._policy.rate_limit_patience_s
        ):
            return None
        return wait_s
