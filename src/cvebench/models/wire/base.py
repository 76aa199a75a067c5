"""What the wire protocols share."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from cvebench.files import is_nested_beyond
from cvebench.models.allowance import smaller_allowance
from cvebench.models.errors import Fault, RequestFailed
from cvebench.models.interface import ModelSpec, RequestSettings, ToolResult, Usage
from harness.protocol import ReplyEnd, ToolCall
from harness.task.specs import ToolSpec

Json = dict[str, Any]

CUT_CALL = "This call was cut off by the output token limit and was not run. Send it again, in smaller parts."
NO_FINISH_REASON = "replies taken without a finish reason"
UNREADABLE_CALL = "(a tool call that could not be read)"
_MAX_NESTING = 20
_MAX_NAME_CHARS = 300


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
    refusal_category: str | None = None


@dataclass(frozen=True)
class Option:
    """A part of a request that some servers refuse, and that changes nothing in what the model does."""

    named_as: str
    """A pattern for the refusal."""
    instead: str


class Request(Protocol):
    """What an endpoint sends, perhaps several times: a turn of ours, or an outside agent's request."""

    @property
    def spec(self) -> ModelSpec: ...

    @property
    def path(self) -> str: ...

    @property
    def headers(self) -> Mapping[str, str]: ...

    @property
    def adaptations(self) -> list[str]: ...

    def body(self) -> Json: ...

    def adapt(self, failure: RequestFailed) -> bool: ...

    def bill(self, events: Sequence[Json]) -> Bill | None: ...

    def read(self, events: Sequence[Json]) -> Answer: ...

    def unreadable_call(self) -> Answer: ...


class Wire(ABC):
    """One conversation in a provider's own format. It only grows: an edit would void signed reasoning."""

    path: ClassVar[str]
    options: ClassVar[Mapping[str, Option]]

    def __init__(
        self,
        spec: ModelSpec,
        settings: RequestSettings,
        system: str,
        tools: Sequence[ToolSpec],
        refused_by_model: set[str],
    ) -> None:
        """`refused_by_model` is shared, so that all conversations learn from one refusal of an option."""
        self.spec = spec
        self.settings = settings
        self.effort = spec.effort or settings.effort
        self.system = well_formed(system)
        self.tools = tools
        self.history: list[Json] = []
        self.max_tokens = settings.max_tokens
        self.refused = set(refused_by_model)
        self.habits: set[str] = set()
        """Of the server's replies, as this conversation has shown them."""
        self.extra_body: Json = {}
        self.headers: dict[str, str] = {}
        self._refused_by_model = refused_by_model
        self._call_ids: set[str] = set()

    @property
    def model_name(self) -> str:
        """As the provider knows it."""
        return f"poolside/{self.spec.id}" if self.spec.provider == "poolside" else self.spec.id

    @property
    def adaptations(self) -> list[str]:
        lowered = [f"max_tokens {self.max_tokens}"] if self.max_tokens < self.settings.max_tokens else []
        return [self.options[name].instead for name in sorted(self.refused)] + lowered + sorted(self.habits)

    def adapt(self, failure: RequestFailed) -> bool:
        """Change the next request so that the server may take it. False if nothing would help."""
        # OpenAI names the effort in refusing any reasoning setting.
        is_rejected = failure.fault is Fault.REJECTED or (
            failure.fault is Fault.EFFORT_REFUSED and not self.effort
        )
        if not is_rejected and failure.fault is not Fault.CONTEXT_FULL:
            return False
        before = self.body()
        for name, option in self.options.items():
            is_named = re.search(option.named_as, f"{failure} {failure.parameter}", re.IGNORECASE)
            if is_rejected and is_named and name not in self.refused:
                self.refused.add(name)
                if self.body() != before:
                    self._refused_by_model.add(name)
                    return True
                self.refused.remove(name)
        allowance = smaller_allowance(str(failure), self.max_tokens)
        self.max_tokens = allowance or self.max_tokens
        return bool(allowance)

    def body(self) -> Json:
        """The next request."""
        return self.with_settings(self.own_body())

    def with_settings(self, body: Json) -> Json:
        """Anyone's request, with what the user has chosen for this model."""
        chosen = self.settings.sampling | (self.effort_fields() if self.effort else {})
        return merged(merged(body, chosen), self.extra_body)

    @abstractmethod
    def own_body(self) -> Json: ...

    @abstractmethod
    def effort_fields(self) -> Json: ...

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
            self._extend([{"role": "user", "content": message}])
        else:
            self._extend(self.results(message))

    def add_reply(self, items: Sequence[Json], calls: Sequence[ToolCall]) -> None:
        self._extend(items)
        self._call_ids.update(call.id for call in calls)

    def unreadable_call(self, text: str = "", reasoning: str = "") -> Answer:
        """The model tried to call a tool, and its server could not parse the call."""
        # Some servers refuse a user's message that follows a tool's result.
        replay = {"role": "assistant", "content": text if text.strip() else UNREADABLE_CALL}
        return Answer("malformed_call", text, reasoning, replay=[replay])

    def _extend(self, items: Sequence[Json]) -> None:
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


def merged(old: Json, new: Json) -> Json:
    """Objects are merged key by key, unless they name different types."""
    result = old | new
    for key, value in new.items():
        was = old.get(key)
        if isinstance(was, dict) and isinstance(value, dict) and value.get("type") in (None, was.get("type")):
            result[key] = merged(was, value)
    return result


def served_model(events: Sequence[Json]) -> str | None:
    places = (place for event in events for place in (event, event.get("message"), event.get("response")))
    names = (place.get("model") for place in places if isinstance(place, dict))
    return next((name[:_MAX_NAME_CHARS] for name in names if name and isinstance(name, str)), None)


def _parse_arguments(arguments: object) -> Json:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    parsed = json.loads(text.strip() or "{}")
    if not isinstance(parsed, dict):
        raise ValueError(f"found {type(parsed).__name__}")
    if is_nested_beyond(parsed, _MAX_NESTING):
        raise ValueError("they are nested too deeply")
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


def amount(fields: object, *path: str) -> float | None:
    """Servers leave out any part of their usage, or write it as null, a float or a string."""
    for key in path:
        fields = fields.get(key) if isinstance(fields, dict) else None
    try:
        number = float(str(fields))
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None


def count(fields: object, *path: str) -> int:
    return round(amount(fields, *path) or 0)


def openai_usage(fields: Json) -> Usage:
    """Of both of OpenAI's formats, which proxies mix."""

    def most(*paths: str) -> int:
        return max(count(fields, *path.split(".")) for path in paths)

    cached = most(
        *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"),
        *("prompt_cache_hit_tokens", "cache_read_input_tokens", "cached_tokens"),
    )
    written = most(
        *("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens"),
        "cache_creation_input_tokens",
    )
    reasoning = most(
        *("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens"),
        "reasoning_tokens",
    )
    prompt, output = most("prompt_tokens", "input_tokens"), most("completion_tokens", "output_tokens")
    # A part that is larger than its whole was counted beside it.
    prompt += cached + written if cached + written > prompt else 0
    output += reasoning if reasoning > output else 0
    # Gemini and xAI bill reasoning that only the total includes.
    unlisted = max(most("total_tokens") - prompt - output, 0)
    return Usage(
        input_tokens=prompt,
        output_tokens=output + unlisted,
        cached_tokens=cached,
        cache_write_tokens=written,
        reasoning_tokens=reasoning or (unlisted if prompt else 0),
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
