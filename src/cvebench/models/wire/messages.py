"""Anthropic's Messages API."""

from collections.abc import Sequence
from types import MappingProxyType

from cvebench.models.interface import ToolResult, Usage
from cvebench.models.wire.base import (
    Answer,
    Bill,
    Json,
    Option,
    Wire,
    count,
    ending,
    malformed,
    output_of,
    replayed_name,
)

_THINKING = ("thinking", "redacted_thinking")
_ORDINARY_ENDS = ("end_turn", "stop_sequence", "tool_use", "max_tokens", "pause_turn", "compaction")


class MessagesWire(Wire):
    path = "/v1/messages"
    options = MappingProxyType(
        {
            "display": Option(r"\bdisplay\b", "no thinking summary"),
            "cache_control": Option("cache_control", "no prompt caching"),
        }
    )

    def own_body(self) -> Json:
        body: Json = {
            "model": self.spec.id,
            "max_tokens": self.max_tokens,
            "messages": list(self.history),
            "stream": True,
        }
        if self.system:
            body["system"] = self.system
        if self.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in self.tools
            ]
        if self.settings.prompt_cache and "cache_control" not in self.refused:
            body["cache_control"] = {"type": "ephemeral"}
        return body

    def effort_fields(self) -> Json:
        display = {} if "display" in self.refused else {"display": "summarized"}
        return {"thinking": {"type": "adaptive", **display}, "output_config": {"effort": self.effort}}

    def results(self, results: Sequence[ToolResult]) -> list[Json]:
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": result.call_id,
                "content": output_of(result),
                "is_error": result.is_error,
            }
            for result in results
        ]
        return [{"role": "user", "content": blocks}]

    def bill(self, events: Sequence[Json]) -> Bill | None:
        fields: Json = {}
        for event in events:  # Counts are running totals, so the last of each stands.
            reported = event.get("message", event).get("usage") or {}
            fields |= {key: value for key, value in reported.items() if value is not None}
        if not fields:
            return None
        # What a compaction at the provider uses is not in the totals.
        parts = [fields, *(one for one in fields.get("iterations") or () if one.get("type") == "compaction")]

        def total(*path: str) -> int:
            return sum(count(part, *path) for part in parts)

        cached, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
        return Bill(
            Usage(
                input_tokens=total("input_tokens") + cached + written,
                output_tokens=total("output_tokens"),
                cached_tokens=cached,
                cache_write_tokens=written,
                reasoning_tokens=total("output_tokens_details", "thinking_tokens"),
            )
        )

    def read(self, events: Sequence[Json]) -> Answer:
        blocks, stop = _assemble(events)
        stop_reason, details = stop.get("stop_reason"), stop.get("stop_details") or {}
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        reasoning = "\n".join(block["thinking"] for block in blocks if block.get("thinking"))
        if stop_reason == "refusal":
            text = "\n".join(filter(None, [text, details.get("explanation")]))
            return Answer("refusal", text, reasoning, refusal_category=details.get("category"))
        if stop_reason == "model_context_window_exceeded":
            return Answer("context_full", text, reasoning)
        if stop_reason not in _ORDINARY_ENDS:
            raise malformed(f"the reply ended with the stop reason {stop_reason}")

        cut = stop_reason == "max_tokens"
        calls, content = [], []
        for block in blocks:
            if block["type"] == "tool_use":
                arguments = block.pop("partial_json", None) or block.get("input")
                is_cut = cut and block is blocks[-1]
                call = self.call(block.get("id"), block.get("name"), arguments, cut=is_cut)
                calls.append(call)
                content.append(block | {"id": call.id, "name": replayed_name(call), "input": call.arguments})
            elif block["type"] != "text" or block["text"].strip():
                content.append(block)
        # The API takes back neither blank text, nor an empty message, nor one that ends in thinking.
        while content and content[-1]["type"] in _THINKING:
            content.pop()
        replay = [{"role": "assistant", "content": content}] if content else []
        paused = stop_reason == "pause_turn" and not calls
        return Answer(ending(calls, cut=cut), text, reasoning, calls, replay, paused)


def _assemble(events: Sequence[Json]) -> tuple[list[Json], Json]:
    blocks: dict[int, Json] = {}
    stop: Json = {}
    for event in events:
        match event.get("type"):
            case "message":
                return [dict(block) for block in event["content"]], event
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                block = blocks[event["index"]]
                for key in ("text", "thinking", "signature", "partial_json"):
                    if key in event["delta"]:
                        block[key] = (block.get(key) or "") + event["delta"][key]
            case "message_delta":
                stop |= {key: value for key, value in event["delta"].items() if value}
    return list(blocks.values()), stop
