"""OpenAI's Responses API, with nothing stored at OpenAI."""

import os
import platform
from collections.abc import Sequence
from types import MappingProxyType

from cvebench.files import fingerprint
from cvebench.models.errors import classify
from cvebench.models.interface import ToolResult
from cvebench.models.wire.base import (
    Answer,
    Bill,
    Json,
    Option,
    Wire,
    ending,
    malformed,
    openai_usage,
    output_of,
    replayed_arguments,
    replayed_name,
)

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesWire(Wire):
    path = "/responses"
    options = MappingProxyType(
        {
            "include": Option(r"encrypted.content|\binclude\b", "no encrypted reasoning"),
            "summary": Option(r"summar(y|ies)|\breasoning\b(?!.encrypted)", "no reasoning summary"),
            "safety_identifier": Option("safety_identifier", "no safety_identifier"),
        }
    )

    def own_body(self) -> Json:
        body: Json = {
            "model": self.spec.id,
            "input": list(self.history),
            "max_output_tokens": self.max_tokens,
            "include": ["reasoning.encrypted_content"],
            "safety_identifier": safety_identifier(),
            "store": False,
            "stream": True,
        }
        if self.system:
            body["instructions"] = self.system
        if self.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": False,  # Left out, it makes optional parameters mandatory.
                }
                for tool in self.tools
            ]
        if "summary" not in self.refused:
            body["reasoning"] = {"summary": "auto"}
        return {key: value for key, value in body.items() if key not in self.refused}

    def effort_fields(self) -> Json:
        return {"reasoning": {"effort": self.effort}}

    def results(self, results: Sequence[ToolResult]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": result.call_id, "output": output_of(result)}
            for result in results
        ]

    def bill(self, events: Sequence[Json]) -> Bill | None:
        fields = _final_response(events).get("usage")
        return Bill(openai_usage(fields)) if fields else None

    def read(self, events: Sequence[Json]) -> Answer:
        response = _final_response(events)
        for event in (*events, response):
            if event.get("type") == "error" or event.get("error"):
                raise classify(event)
        if response.get("status") not in ("completed", "incomplete"):
            raise malformed("the stream ended before the reply did")

        items = response["output"]
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        text = "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
        thoughts = [item for item in items if item["type"] == "reasoning"]
        summaries = [part for item in thoughts for part in item.get("summary") or item.get("content") or ()]
        reasoning = "\n".join(part["text"] for part in summaries)
        why_incomplete = (response.get("incomplete_details") or {}).get("reason")
        if why_incomplete == "content_filter" or any(part["type"] == "refusal" for part in parts):
            return Answer("refusal", text, reasoning, refusal_category=why_incomplete)
        cut = response["status"] == "incomplete"
        if cut and why_incomplete != "max_output_tokens":
            raise malformed(f"the reply is incomplete ({why_incomplete})")

        calls, replay = [], []
        for item in items:
            kept = dict(item)
            if item["type"] != "message":
                kept.pop("status", None)  # The API sends it, and refuses it on reasoning items.
            if item["type"] == "function_call":
                arguments, is_cut = item.get("arguments"), cut and item is items[-1]
                call = self.call(item.get("call_id"), item.get("name"), arguments, cut=is_cut)
                calls.append(call)
                kept |= {"call_id": call.id, "name": replayed_name(call)}
                kept["arguments"] = replayed_arguments(call, arguments)
            elif item["type"].endswith("_call") and item.get("call_id"):
                # Outside agents also have tools that take free text, or an action.
                given = {
                    key: item[key] for key in ("input", "action", "operation", "arguments") if key in item
                }
                calls.append(self.call(item["call_id"], item.get("name") or item["type"], given, cut=False))
            replay.append(kept)
        # Reasoning is refused without the item that it led to.
        while replay and replay[-1]["type"] == "reasoning":
            replay.pop()
        return Answer(ending(calls, cut=cut), text, reasoning, calls, replay)


def _final_response(events: Sequence[Json]) -> Json:
    if len(events) == 1 and "output" in events[0]:
        return events[0]  # It was not streamed.
    return next((event["response"] for event in reversed(events) if event.get("type") in _LAST_EVENTS), {})


def safety_identifier() -> str:
    """A hash for this user on this machine, so that OpenAI can block them instead of their organisation."""
    user = os.environ.get("USER") or os.environ.get("USERNAME")
    return f"cve-bench-{fingerprint(platform.node(), user)}"
