"""Chat Completions, as Poolside, OpenRouter and OpenAI-compatible servers speak it."""

import math
from collections.abc import Sequence
from dataclasses import asdict

from cvebench.models.errors import classify
from cvebench.models.interface import ToolResult
from cvebench.models.wire.base import (
    Answer,
    Bill,
    Json,
    Wire,
    ending,
    malformed,
    openai_usage,
    output_of,
    replayed_arguments,
    replayed_name,
)

_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")
_REASONING = ("reasoning", "reasoning_content", "reasoning_details")


class ChatWire(Wire):
    path = "/chat/completions"

    def body(self) -> Json:
        system = [{"role": "system", "content": self.system}] if self.system else []
        body: Json = {
            "model": f"poolside/{self.spec.id}" if self.spec.provider == "poolside" else self.spec.id,
            "messages": system + self.history,
            "max_tokens": self.settings.max_tokens,
        }
        if self.tools:
            body["tools"] = [{"type": "function", "function": asdict(tool)} for tool in self.tools]
        return body | (self._openrouter_options() if self.spec.provider == "openrouter" else self._options())

    def _options(self) -> Json:
        options: Json = {"stream": True, "stream_options": {"include_usage": True}}
        if self.spec.provider == "poolside" and self.effort == "none":
            options["chat_template_kwargs"] = {"enable_thinking": False}
        elif self.effort:
            options["reasoning_effort"] = self.effort
        return options

    def _openrouter_options(self) -> Json:
        # Not streamed, because `reasoning_details` must go back exactly as a whole reply has them.
        options: Json = {}
        if self.effort:
            options["reasoning"] = {"effort": self.effort}
        if self.settings.prompt_cache and "anthropic/" in self.spec.id:
            options["cache_control"] = {"type": "ephemeral"}
        return options

    def results(self, results: Sequence[ToolResult]) -> list[Json]:
        return [
            {"role": "tool", "tool_call_id": result.call_id, "content": output_of(result)}
            for result in results
        ]

    def bill(self, events: Sequence[Json]) -> Bill | None:
        fields = next((event["usage"] for event in reversed(events) if event.get("usage")), None)
        if fields is None:
            return None
        cost = fields.get("cost") if self.spec.provider == "openrouter" else None
        is_amount = isinstance(cost, int | float) and 0 <= cost < math.inf
        return Bill(openai_usage(fields, "prompt_tokens", "completion_tokens"), cost if is_amount else None)

    def read(self, events: Sequence[Json]) -> Answer:
        message, finish_reason = _assemble(events)
        if finish_reason in (None, "error", "abort"):
            raise malformed(f"the reply ended with the finish reason {finish_reason}")
        content = message.get("content") or ""
        reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
        text = content
        if self.spec.provider == "poolside" and not reasoning and "</think>" in content:
            reasoning, _, text = content.removeprefix("<think>").partition("</think>")
        if finish_reason == "content_filter" or message.get("refusal"):
            return Answer("refusal", message.get("refusal") or text, reasoning)

        cut = finish_reason == "length"
        sent = message.get("tool_calls") or []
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
        replay |= {key: message[key] for key in _REASONING if message.get(key)}
        if calls:
            replay |= {"content": content or None, "tool_calls": replayed_calls}
        return Answer(ending(calls, cut=cut), text, reasoning, calls, [replay])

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
        finish_reason = choice.get("finish_reason") or finish_reason
        message = choice.get("message") or message
        delta = choice.get("delta") or {}
        for key in _TEXTS:
            if delta.get(key):
                message[key] = message.get(key, "") + delta[key]
        for piece in delta.get("tool_calls") or ():
            _add_piece(message.setdefault("tool_calls", []), piece)
    if not all(isinstance(message.get(key) or "", str) for key in _TEXTS):
        raise malformed("the reply's content is not text")
    return message, finish_reason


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
