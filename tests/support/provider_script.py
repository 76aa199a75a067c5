"""What a script for `ProviderServer` is told, and what it can answer."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    provider: str
    protocol: str
    """messages, responses or chat."""
    model: str
    """As on the wire, so Poolside's has its prefix."""
    turn: int
    """From 1. A retry has the number of the request that failed."""
    system: str
    prompt: str
    """The first user message."""
    results: list[str]
    """The outputs of the last reply's calls."""
    tools: list[str]
    is_probe: bool
    body: dict = field(repr=False)
    headers: dict = field(repr=False)


@dataclass(frozen=True)
class Say:
    """A reply. A call is `(name, arguments)`; arguments given as a string go out as they are."""

    text: str = ""
    calls: list | tuple = ()
    reasoning: str = ""
    end: str | None = None
    """max_tokens (which cuts the last call), refusal, or a stop reason in the protocol's own words."""
    call_id: str | None = None
    """One id for every call, as careless servers send."""
    delay_s: float = 0
    input_tokens: int = 100
    """All of them, cached ones included."""
    output_tokens: int = 20
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float = 0.001
    """Only OpenRouter reports it."""
    served_model: str | None = None
    """By default, the one that was asked for."""


@dataclass(frozen=True)
class Fail:
    """An error, in each provider's own form.

    Kinds: rate_limit, overloaded, outage, no_credit, bad_key, unknown_model, context_full, policy, rejected.
    """

    kind: str = "outage"
    retry_after: float | str | None = None
    message: str | None = None
    in_200: bool = False
    """Sent inside an HTTP 200, as an error in mid-stream is."""


@dataclass(frozen=True)
class Raw:
    body: str
    status: int = 200
    content_type: str = "application/json"


@dataclass(frozen=True)
class Garble:
    """A billed reply with no stop reason."""


@dataclass(frozen=True)
class Drop:
    """Hang up, before answering or in mid-reply. Only what was reported by then is billed."""

    midway: bool = False


@dataclass(frozen=True)
class Stall:
    """Never finish: stay silent, or answer 200 and send a byte every `byte_every_s`."""

    seconds: float = 3600
    byte_every_s: float | None = None


def in_order(*steps):
    """A script that takes one step for each request, and repeats the last. It answers probes itself."""
    remaining = list(steps)

    def script(request):
        if request.is_probe:
            return Say("OK")
        return remaining.pop(0) if len(remaining) > 1 else remaining[0]

    return script


def by_turn(*steps):
    """A script that takes every conversation through the same steps, then says that it is done."""

    def script(request):
        return Say("Done.") if request.is_probe or request.turn > len(steps) else steps[request.turn - 1]

    return script
