"""Chat Completions, as Poolside, OpenRouter and OpenAI-compatible servers speak it."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from types import MappingProxyType

from cvebench.models.errors import classify
from cvebench.models.interface import ToolResult
from cvebench.models.wire.base import (
    NO_FINISH_REASON,
    Answer,
    Bill,
    Json,
    Option,
    Wire,
    amount,
    ending,
    malformed,
    openai_usage,
    output_of,
    replayed_arguments,
    replayed_name,
)

_TEXTS = ("content", "refusal", "reasoning", "reasoning_content", "thinking")
_REASONING = ("reasoning", "reasoning_content", "reasoning_details")
_CUT = ("length", "max_tokens", "model_length")
_REFUSED = r"content_filter.*|safety|prohibited_content|blocklist|recitation|refusal|sensitive"
_FINISHED = (
    "stop",
    "tool_calls",
    "function_call",
    "tool_use",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
)
_UNPARSED_CALL = r"malformed.*call|unexpected_tool_call|tool_use_failed|invalid_tool_call"
_CALL_AS_TEXT = r"<\|?/?tool_calls?\b|<function=|\[TOOL_CALLS\]|<\|python_tag\|>|tool\u2581call|<\|tool_call"


class ChatWire(Wire):
    path = "/chat/completions"
    options = MappingProxyType(
        {
            "max_tokens": Option(
                r"(use|support|instead).*max_completion_tokens|max_completion_tokens\W* (instead|is required)",
                "max_completion_tokens for max_tokens",
            ),
            "stream_options": Option("stream_options|include_usage", "no stream_options"),
            "reasoning": Option(
                # DeepSeek names the same field when it is missing.
                r"^(?=.*(reasoning_content|messages\W.*\breasoning\b))"
                r".*(extra|unknown|unsupported|not (permitted|allowed|supported))",
                "reasoning not sent back",
            ),
        }
    )

    def own_body(self) -> Json:
        system = [{"role": "system", "content": self.system}] if self.system else []
        allowance = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
        left_out = _REASONING if "reasoning" in self.refused else ()
        history = [{key: item[key] for key in item if key not in left_out} for item in self.history]
        body: Json = {
            "model": self.model_name,
            "messages": system + history,
            allowance: self.max_tokens,
        }
        if self.tools:
            body["tools"] = [{"type": "function", "function": asdict(tool)} for tool in self.tools]
        return body | (self._openrouter_options() if self.spec.provider == "openrouter" else self._options())

    def _options(self) -> Json:
        options: Json = {"stream": True}
        if "stream_options" not in self.refused:
            options["stream_options"] = {"include_usage": True}
        return options

    def effort_fields(self) -> Json:
        if self.spec.provider == "openrouter":
            return {"reasoning": {"effort": self.effort}}
        if self.spec.provider == "poolside" and self.effort == "none":
            return {"chat_template_kwargs": {"enable_thinking": False}}
        return {"reasoning_effort": self.effort}

    def _openrouter_options(self) -> Json:
        # Not streamed, because `reasoning_details` must go back exactly as a whole reply has them.
        is_cached = self.settings.prompt_cache and "anthropic/" in self.spec.id
        return {"cache_control": {"type": "ephemeral"}} if is_cached else {}

    def results(self, results: Sequence[ToolResult]) -> list[Json]:
        return [
            {"role": "tool", "tool_call_id": result.call_id, "content": output_of(result)}
            for result in results
        ]

    def bill(self, events: Sequence[Json]) -> Bill | None:
        fields = next(filter(None, map(_usage_of, reversed(events))), None)
        if fields is None:
            return None
        cost = amount(fields, "cost") if self.spec.provider == "openrouter" else None
        if fields.get("is_byok") and cost is not None:
            # With the user's own key, `cost` is only OpenRouter's fee.
            upstream = amount(fields, "cost_details", "upstream_inference_cost")
            cost = None if upstream is None else cost + upstream
        return Bill(openai_usage(fields), cost)

    def read(self, events: Sequence[Json]) -> Answer:
        message, finish_reason = _assemble(events)
        content, sent = message.get("content") or "", message.get("tool_calls") or []
        reasoning = (
            message.get("reasoning_content") or message.get("reasoning") or message.get("thinking") or ""
        )
        text = content
        if self.spec.provider == "poolside" and not reasoning and "</think>" in content:
            reasoning, _, text = content.removeprefix("<think>").partition("</think>")
        finish_reason = finish_reason or self._implied_finish_reason(events, sent)
        if re.search(_UNPARSED_CALL, finish_reason):
            return self.unreadable_call(text, reasoning)
        if re.fullmatch(_REFUSED, finish_reason) or message.get("refusal"):
            category = finish_reason if re.fullmatch(_REFUSED, finish_reason) else None
            return Answer("refusal", message.get("refusal") or text, reasoning, refusal_category=category)
        if finish_reason not in (*_FINISHED, *_CUT):
            raise malformed(f"the reply ended with the finish reason {finish_reason}")

        cut = finish_reason in _CUT
        if self.tools and not (sent or cut) and re.search(_CALL_AS_TEXT, text.strip() or reasoning):
            return self.unreadable_call(text, reasoning)
        if finish_reason == "tool_calls" and not sent:
            raise malformed("the reply announces tool calls and has none")
        if not (content or reasoning or sent or cut or self._generated_tokens(events)):
            raise malformed("the reply is empty, as from a model that is warming up")

        calls, replayed_calls = [], []
        for item in sent:
            name, arguments = item["function"].get("name"), item["function"].get("arguments")
            call = self.call(item.get("id"), name, arguments, cut=cut and item is sent[-1])
            calls.append(call)
            function = {"name": replayed_name(call), "arguments": replayed_arguments(call, arguments)}
            extras = {key: value for key, value in item.items() if key != "index"}
            replayed_calls.append(extras | {"id": call.id, "type": "function", "function": function})
        replay: Json = {"role": "assistant", "content": content}
        # DeepSeek wants its reasoning back even when it is empty.
        replay |= {key: message[key] for key in _REASONING if message.get(key) not in (None, [])}
        if calls:
            replay |= {"content": content or None, "tool_calls": replayed_calls}
        return Answer(ending(calls, cut=cut), text, reasoning, calls, [replay])

    def _implied_finish_reason(self, events: Sequence[Json], calls: Sequence[Json]) -> str:
        """Some servers give none. Text alone may have broken off, but calls with usage after them are whole."""
        if not ((calls or NO_FINISH_REASON in self.habits) and events and _usage_of(events[-1])):
            raise malformed("the reply ended with no finish reason")
        self.habits.add(NO_FINISH_REASON)
        return "length" if self._generated_tokens(events) >= self.max_tokens else "stop"

    def _generated_tokens(self, events: Sequence[Json]) -> int:
        bill = self.bill(events)
        return bill.usage.output_tokens if bill else 0


def _assemble(events: Sequence[Json]) -> tuple[Json, str | None]:
    """The message and finish reason of a whole reply, or of the chunks of a streamed one."""
    message: Json = {}
    finish_reason = None
    for event in events:
        choice = (event.get("choices") or [{}])[0]
        if error := event.get("error") or choice.get("error"):
            raise classify(error)
        native = str(choice.get("native_finish_reason")).lower()
        reason = native if re.search(_UNPARSED_CALL, native) else choice.get("finish_reason")
        finish_reason = reason.lower() if reason else finish_reason
        message = _with_plain_content(choice.get("message") or message)
        delta = _with_plain_content(choice.get("delta") or {})
        for key in _TEXTS:
            if delta.get(key) is not None:
                message[key] = (message.get(key) or "") + delta[key]
        for piece in delta.get("tool_calls") or ():
            _add_piece(message.setdefault("tool_calls", []), piece)
    if not all(isinstance(message.get(key) or "", str) for key in _TEXTS):
        raise malformed("the reply's content is not text")
    return message, finish_reason


def _with_plain_content(message: Json) -> Json:
    """Mistral sends its content as a list of thinking and text parts."""
    if not isinstance(parts := message.get("content"), list):
        return message
    thinking = [
        part for part in parts if isinstance(part, dict) and part["type"] in ("thinking", "reasoning")
    ]
    text = _text_of([part for part in parts if part not in thinking])
    return message | {"content": text, "thinking": _text_of(thinking)}


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    if isinstance(content, dict):
        return _text_of(content.get("text") or content.get("thinking") or content.get("reasoning"))
    return content if isinstance(content, str) else ""


def _usage_of(event: Json) -> Json | None:
    """Groq and Moonshot have places of their own for it."""
    places = (event, event.get("x_groq"), *(event.get("choices") or ()))
    return next((place["usage"] for place in places if place and place.get("usage")), None)


def _add_piece(calls: list[Json], piece: Json) -> None:
    function = piece.get("function") or {}
    call = next((call for call in reversed(calls) if call.get("index") == piece.get("index")), None)
    # Some servers give every call the same index, or none; then a name under a new id begins a call.
    if call is None or (function.get("name") and piece.get("id") and piece["id"] != call.get("id")):
        calls.append(piece | {"function": dict(function)})
        return
    so_far = call["function"]
    so_far["name"] = so_far.get("name") or function.get("name")
    so_far["arguments"] = (so_far.get("arguments") or "") + (function.get("arguments") or "")
