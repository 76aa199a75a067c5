"""What the wire protocols share."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from cvebench.models.errors import Fault, RequestFailed
from cvebench.models.interface import ModelSpec, RequestSettings, ToolResult, Usage
from harness.protocol import ReplyEnd, ToolCall
from harness.task.specs import ToolSpec

Json = dict[str, Any]

CUT_CALL = "This call was cut off by the output token limit and was not run. Send it again, in smaller parts."


@dataclass(frozen=True)
class Bill:
    usage: Usage
    cost_usd: float | None = None
    """The provider's own figure, where it gives one."""


@dataclass(frozen=True)
class Answer:
    end: ReplyEnd
    text: str = ""
    reasoning: str = ""
    calls: Sequence[ToolCall] = ()
    replay: Sequence[Json] = ()
    """The reply as the provider wants it back in later requests."""
    paused: bool = False
    """The provider wants the history again, to go on with the same turn."""


class Wire(ABC):
    """One conversation in a provider's own format. It only grows: an edit would void signed reasoning."""

    path: ClassVar[str]

    def __init__(
        self, spec: ModelSpec, settings: RequestSettings, system: str, tools: Sequence[ToolSpec]
    ) -> None:
        self.spec = spec
        self.settings = settings
        self.effort = spec.effort or settings.effort
        self.system = well_formed(system)
        self.tools = tools
        self.history: list[Json] = []
        self._call_ids: set[str] = set()

    @abstractmethod
    def body(self) -> Json:
        """The next request."""

    @abstractmethod
    def results(self, results: Sequence[ToolResult]) -> list[Json]:
        """The history items that answer the last reply's calls."""

    @abstractmethod
    def bill(self, events: Sequence[Json]) -> Bill | None:
        """What the provider said that it billed, also for a reply that broke off."""

    @abstractmethod
    def read(self, events: Sequence[Json]) -> Answer:
        """Raises `RequestFailed` unless the events make a whole reply."""

    def add_message(self, message: str | Sequence[ToolResult]) -> None:
        if isinstance(message, str):
            self.extend([{"role": "user", "content": message}])
        else:
            self.extend(self.results(message))

    def extend(self, items: Sequence[Json]) -> None:
        self.history += map_strings(list(items), well_formed)

    def call(self, call_id: object, name: object, arguments: object, *, cut: bool) -> ToolCall:
        """A call with an id of its own. One that must not be run has no arguments, so it can be replayed."""
        unique_id = call_id if isinstance(call_id, str) and call_id.isprintable() else ""
        number = len(self._call_ids)
        while not unique_id or unique_id in self._call_ids:
            unique_id, number = f"call_{number}", number + 1
        self._call_ids.add(unique_id)
        tool = str(name or "")
        if cut:
            return ToolCall(unique_id, tool, error=CUT_CALL)
        try:
            return ToolCall(unique_id, tool, _parse_arguments(arguments))
        except (ValueError, RecursionError) as error:
            problem = f"The arguments are not a valid JSON object ({error}). The call was not run."
            return ToolCall(unique_id, tool, error=problem)


def _parse_arguments(arguments: object) -> Json:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    parsed = json.loads(text.strip() or "{}")
    if not isinstance(parsed, dict):
        raise ValueError(f"found {type(parsed).__name__}")
    json.dumps(parsed, allow_nan=False)  # Python reads NaN and 1e999, and no provider takes them back.
    return dict(map_strings(parsed, well_formed))


def replayed_name(call: ToolCall) -> str:
    """Providers refuse a history with a tool name that their own model made up badly."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"


def replayed_arguments(call: ToolCall, as_sent: object) -> str:
    if call.error is None and isinstance(as_sent, str) and as_sent.strip():
        return as_sent
    return json.dumps(call.arguments)


def output_of(result: ToolResult) -> str:
    return result.output if result.output.strip() else "(no output)"


def ending(calls: Sequence[ToolCall], *, cut: bool) -> ReplyEnd:
    return "tool_use" if calls else "max_tokens" if cut else "finished"


def malformed(why: str) -> RequestFailed:
    return RequestFailed(Fault.MALFORMED, why)


def count(fields: object, *path: str) -> int:
    """A token count. Servers leave out, or send null for, any part of their usage."""
    for key in path:
        fields = fields.get(key) if isinstance(fields, dict) else None
    return fields if isinstance(fields, int) and fields > 0 else 0


def openai_usage(fields: Json, input_key: str, output_key: str) -> Usage:
    cached = count(fields, f"{input_key}_details", "cached_tokens")
    written = count(fields, f"{input_key}_details", "cache_write_tokens")
    return Usage(
        input_tokens=max(count(fields, input_key), cached + written),
        output_tokens=count(fields, output_key),
        cached_tokens=cached,
        cache_write_tokens=written,
        reasoning_tokens=count(fields, f"{output_key}_details", "reasoning_tokens"),
    )


def well_formed(text: str) -> str:
    """Join surrogate pairs that a stream split, and replace lone ones, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return value
