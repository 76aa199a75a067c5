"""One provider during one run: its slots, its retries, its bills, and whether it has stopped."""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass

from cvebench.config import Config
from cvebench.errors import CutOff, InfraError
from cvebench.models import truncation
from cvebench.models.errors import Fault, HardTimeout, Rejected, RequestFailed
from cvebench.models.interface import ModelSpec, RequestSettings
from cvebench.models.ledger import PROBE, Ledger, LedgerLine
from cvebench.models.pricing import Prices
from cvebench.models.retry import TRANSIENT, Retries, advise
from cvebench.models.routing import Provider, redact, secrets, unguessable
from cvebench.models.slots import RequestSlots
from cvebench.models.transport import Exchange, Transport
from cvebench.models.wire.base import Answer, Bill, Json, Request, malformed, well_formed

log = logging.getLogger(__name__)

MAX_POLICY_BLOCKS = 3
PROBE_TRIES = 3
PROBE_DEADLINE_S = 120
MAX_QUOTE_LENGTH = 400

_UNREADABLE = (AttributeError, LookupError, TypeError, ValueError)
"""What JSON of an unexpected shape raises in a wire module."""
_loading = threading.Lock()
"""Two threads that import one SDK at once can each see half of it."""


@dataclass
class RequestResult:
    """Of one request."""

    result: Answer | RequestFailed
    bill: Bill | None
    accepted: bool
    duration_s: float
    events: list[Json]
    is_stream: bool
    cost_usd: float | None = None


class Endpoint:
    def __init__(
        self,
        provider: Provider,
        config: Config,
        settings: RequestSettings,
        ledger: Ledger,
        slots: int,
        stop: threading.Event,
    ) -> None:
        self.provider = provider
        self.request_slots = RequestSlots(slots, config.limits.requests_per_minute.get(provider.name))
        self._policy = config.retry
        self.prices = Prices(config)
        self._secrets = secrets(config)
        self._unguessable = unguessable(self._secrets)
        self._settings = settings
        self._ledger = ledger
        self._stop = stop
        self._transport: Transport | None = None
        self._stopped = provider.setup_problem()
        self._stopped_models: dict[ModelSpec, str] = {}
        self._policy_blocks = 0
        self._answered: set[ModelSpec] = set()
        self._truncating: set[ModelSpec] = set()
        self._lock = threading.Lock()

    def stopped(self, spec: ModelSpec) -> str | None:
        if reason := self._stopped or self._stopped_models.get(spec) or self._ledger.write_problem:
            return reason
        if self._ledger.exhausted:
            return f"The budget of ${self._ledger.budget_usd:g} is reached. Raise --budget to go on."
        return None

    def clean_reply(self, text: str) -> str:
        return redact(well_formed(text), self._unguessable)

    def clean_error(self, text: str) -> str:
        return redact(well_formed(text), self._secrets)

    def warn_of_truncation(self, spec: ModelSpec) -> None:
        if spec not in self._truncating:
            self._truncating.add(spec)
            log.warning("%s: %s", spec, truncation.ADVICE)

    def ask(
        self, wire: Request, attempt: str, priority: int, *, is_patient: bool = False
    ) -> tuple[Answer, list[RequestResult]]:
        """The next answer, and every request that it took."""
        retries = Retries(self._policy, is_patient=is_patient)
        outcomes = []
        while True:
            outcome, will_retry = self._request(wire, attempt, priority, retries)
            outcomes.append(outcome)
            if isinstance(outcome.result, Answer):
                return outcome.result, outcomes
            if not will_retry:
                return self._conclude(wire, outcome.result), outcomes

    def probe(self, wire: Request) -> str | None:
        if self._stopped:
            return self._stopped
        for tries in range(1, PROBE_TRIES + 1):
            try:
                is_adapted = True
                while is_adapted:
                    outcome, is_adapted = self._request(wire, PROBE, priority=-1, retries=None)
            except CutOff:
                return self._stopped  # A spent budget or a signal is no fault of the set-up.
            failure = outcome.result
            if isinstance(failure, Answer) or _shows_a_working_setup(failure.fault, outcome.accepted):
                return None
            if tries == PROBE_TRIES or failure.fault not in TRANSIENT - {Fault.SILENCE, Fault.HARD_TIMEOUT}:
                return self.advice(failure)
            self._stop.wait(min(self._policy.first_wait_s, 0.5))
        return None

    def close(self) -> None:
        if self._transport:
            self._transport.close()

    def _request(
        self, wire: Request, attempt: str, priority: int, retries: Retries | None
    ) -> tuple[RequestResult, bool]:
        """Send one request and say whether to send it again. A probe has no `retries`."""
        self._check(wire.spec)
        exchange = Exchange(self._connect(), wire)
        deadline_s = self._settings.hard_timeout_s
        if retries is None:
            deadline_s = min(deadline_s or PROBE_DEADLINE_S, PROBE_DEADLINE_S)
        has_budget = self._ledger.budget_usd is not None
        # The next holder of the slot must see any back-off or stop, and under a budget this cost too.
        with self.request_slots.take(priority, lambda: self._check(wire.spec)):
            exchange.run(deadline_s, self._stop)
            outcome = _read(wire, exchange)
            will_retry = self._react(wire, attempt, outcome.result, retries)
            if has_budget:
                self._settle(wire.spec, attempt, outcome)
        if not has_budget:
            self._settle(wire.spec, attempt, outcome)
        return outcome, will_retry

    def _check(self, spec: ModelSpec) -> None:
        if reason := "The run was interrupted." if self._stop.is_set() else self.stopped(spec):
            raise CutOff(reason)

    def _connect(self) -> Transport:
        if self._transport is None:
            try:
                with _loading:
                    timeout_s = self._settings.http_timeout_s
                    self._transport = self._transport or Transport(self.provider, timeout_s)
            except (ImportError, OSError, ValueError) as error:
                self._stopped = self.advice(RequestFailed(Fault.NO_CLIENT, str(error)))
                raise CutOff(self._stopped) from None
        return self._transport

    def _react(
        self, wire: Request, attempt: str, result: Answer | RequestFailed, retries: Retries | None
    ) -> bool:
        spec = wire.spec
        with self._lock:
            if isinstance(result, Answer):
                self._policy_blocks = 0
                self._answered.add(spec)
                return False
            if wire.adapt(result):
                log.debug("%s goes on with %s after: %s", attempt, wire.adaptations, self._quote(result))
                return True
            if retries and (wait_s := retries.wait_after(result)) is not None:
                self.request_slots.back_off(wait_s)
                name, said = self.provider.name, self._quote(result)
                log.info("%s waits %.1f s after %s in %s: %s", name, wait_s, result.fault, attempt, said)
                return True
            self._policy_blocks += result.fault is Fault.POLICY_BLOCK
            # Once the model has answered, a bare 403 or 404 is about one request, and not the set-up.
            if result.fault in (Fault.UNKNOWN_MODEL, Fault.EFFORT_REFUSED) or (
                result.fault in (Fault.FORBIDDEN, Fault.NOT_FOUND) and spec not in self._answered
            ):
                self._stopped_models[spec] = self.advice(result)
            elif not self._stopped and (
                result.fault in (Fault.NO_CREDIT, Fault.BAD_KEY, Fault.NO_WORKSPACE)
                or (result.fault is Fault.RATE_LIMIT and retries)
                or self._policy_blocks >= MAX_POLICY_BLOCKS
            ):
                self._stopped = self.advice(result)
                log.info("%s", self._stopped)
            return False

    def _settle(self, spec: ModelSpec, attempt: str, outcome: RequestResult) -> None:
        if not outcome.accepted:
            return
        if bill := outcome.bill:
            own_figure = bill.cost_usd
            outcome.cost_usd = self.prices.cost(spec, bill.usage) if own_figure is None else own_figure
        result = outcome.result
        self._ledger.record(
            LedgerLine(
                attempt=well_formed(attempt),
                model=str(spec),
                outcome=result.end if isinstance(result, Answer) else result.fault,
                usage=bill.usage if bill else None,
                cost_usd=outcome.cost_usd,
            )
        )
        if self._ledger.budget_usd is not None and isinstance(result, Answer) and outcome.cost_usd is None:
            remedy = "Add its price to cve-bench.toml" if bill else "It reports no usage, so drop --budget"
            self._stopped_models[spec] = (
                f"The budget cannot be kept: the cost of {spec} is unknown. {remedy}."
            )

    def _conclude(self, wire: Request, failure: RequestFailed) -> Answer:
        if failure.fault is Fault.POLICY_BLOCK:
            return Answer("refusal", self._quote(failure), refusal_category=failure.code)
        if failure.fault is Fault.MALFORMED_CALL:
            return wire.unreadable_call()
        if failure.fault is Fault.CONTEXT_FULL:
            return Answer("context_full")
        self._check(wire.spec)
        if failure.fault is Fault.TOO_LARGE:
            raise CutOff(self.advice(failure))
        if failure.fault is Fault.HARD_TIMEOUT:
            raise HardTimeout(self.advice(failure))
        if failure.fault not in TRANSIENT:
            raise Rejected(self.advice(failure), failure)
        raise InfraError(self.advice(failure), reason="provider_unavailable")

    def advice(self, failure: RequestFailed) -> str:
        return advise(failure.fault, self.provider, self._quote(failure))

    def _quote(self, failure: RequestFailed) -> str:
        # Redacted first, or the cut could leave half a key.
        line = " ".join(self.clean_error(str(failure)).split())[:MAX_QUOTE_LENGTH]
        return "".join(filter(str.isprintable, line))


def _read(wire: Request, exchange: Exchange) -> RequestResult:
    events = list(exchange.events)
    bill: Bill | None = None
    with suppress(*_UNREADABLE):
        bill = wire.bill(events)
    if bill and not (bill.usage.input_tokens or bill.usage.output_tokens or bill.cost_usd):
        bill = None  # Servers that do not count send zeros, which is not the same as free.
    result: Answer | RequestFailed
    try:
        # A reply that arrived whole, bill and all, stands even if its connection then broke.
        answer = wire.read(events)
        result = exchange.failure if exchange.failure and not bill else answer
    except RequestFailed as failure:
        # An error that the provider sent says more than the broken connection after it.
        result = exchange.failure if exchange.failure and failure.fault is Fault.MALFORMED else failure
    except _UNREADABLE as error:
        result = exchange.failure or malformed(f"the reply has an unexpected shape ({error!r})")
    return RequestResult(result, bill, exchange.accepted, exchange.duration_s, events, exchange.is_stream)


def _shows_a_working_setup(fault: Fault, accepted: bool) -> bool:
    if fault in (Fault.SILENCE, Fault.HARD_TIMEOUT):
        return accepted
    return fault in (
        Fault.RATE_LIMIT,
        Fault.OVERLOADED,
        Fault.POLICY_BLOCK,
        Fault.MALFORMED_CALL,
        Fault.INTERRUPTED,
    )
