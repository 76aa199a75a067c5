"""What agents know of a model, whichever provider serves it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from harness.protocol import ReplyEnd, ToolCall


@dataclass(frozen=True)
class ModelSpec:
    """A model as the user names it: `provider:id`, or `provider:id@effort`."""

    provider: str
    id: str
    effort: str | None = None

    def __str__(self) -> str:
        return f"{self.provider}:{self.id}" + (f"@{self.effort}" if self.effort else "")

    @property
    def table_key(self) -> str:
        """Its name in the tables of `cve-bench.toml`, which hold for every effort."""
        return f"{self.provider}:{self.id}"

    @property
    def is_control(self) -> bool:
        return self.provider == "control"


@dataclass(frozen=True)
class RequestSettings:
    effort: str | None = None
    """For models that name no effort of their own."""
    max_tokens: int = 32_000
    http_timeout_s: float = 180
    """How long a request may go without a byte."""
    hard_timeout_s: float = 1800
    """How long a request may take in all. 0 is no limit."""
    prompt_cache: bool = True
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    """That of the first trial. Each later one takes the next, or trials would repeat each other."""

    @property
    def sampling(self) -> dict[str, Any]:
        """Those that are set, by their names in a request."""
        given = {"temperature": self.temperature, "top_p": self.top_p, "seed": self.seed}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    """All of them, those read from and written to the cache included."""
    output_tokens: int = 0
    """All of them, reasoning included."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    output: str
    is_error: bool = False


@dataclass(frozen=True)
class Reply:
    end: ReplyEnd
    text: str = ""
    reasoning: str = ""
    tool_calls: Sequence[ToolCall] = ()
    usage: Usage = field(default_factory=Usage)
    """What was billed for this turn, malformed replies that had to be asked for again included."""
    cost_usd: float | None = None
    duration_s: float = 0.0
    """The model's own time: no queueing, no back-off."""
    refusal_category: str | None = None
    adaptations: Sequence[str] = ()
    """How the request differed from the usual one, to suit this server."""
    history_truncated: bool = False
    """The server seems to have dropped old messages."""
    served_model: str | None = None
    """The id that the server gave in its reply."""
    server: str | None = None
    """A fingerprint of its address."""
    recorded_results: Sequence[ToolResult] | None = None
    """What its calls gave the first time, if the reply is replayed from a journal that has them."""


class Conversation(Protocol):
    def send(self, message: str | Sequence[ToolResult]) -> Reply:
        """Append a user message, or the results of all of the last reply's calls, and get the next reply.

        Raises `CutOff` (budget, credit, bad key, paused provider, signal) or `InfraError` (provider down).
        """
