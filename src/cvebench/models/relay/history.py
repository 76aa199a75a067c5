"""Reading the conversation out of a request in any of the three protocols. No shape is taken for granted."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from cvebench.files import fingerprint
from cvebench.models.wire.base import Json

_SYSTEM_ROLES = ("system", "developer")


@dataclass(frozen=True)
class CallResult:
    """Where a request holds what one call gave."""

    call_id: str
    holder: Json
    key: str

    @property
    def value(self) -> Any:
        return self.holder.get(self.key)

    @property
    def is_error(self) -> bool:
        return self.holder.get("is_error") is True


class History:
    def __init__(self, body: Json) -> None:
        self._body = body
        given = body.get("messages", body.get("input"))
        self.items = [{"role": "user", "content": given}] if isinstance(given, str) else _objects(given)
        self._since_reply = list(takewhile(lambda item: not _is_models(item), reversed(self.items)))[::-1]

    @cached_property
    def results(self) -> list[CallResult]:
        return [result for item in self.items for result in _results(item)]

    @cached_property
    def new_results(self) -> list[CallResult]:
        return [result for item in self._since_reply for result in _results(item)]

    @property
    def marks(self) -> set[str]:
        """What the requests of one conversation share, and one that is made up would lack."""
        opening = next((item.get("content") for item in self.items if item.get("role") == "user"), None)
        parts = (
            self.system_text,
            self._body.get("tools"),
            text_of(opening),
            self._body.get("previous_response_id"),
        )
        return {fingerprint(part) for part in parts if part} | {result.call_id for result in self.results}

    @property
    def system_text(self) -> str:
        inline = (item.get("content") for item in self.items if item.get("role") in _SYSTEM_ROLES)
        return text_of([self._body.get("system"), self._body.get("instructions"), *inline])

    @property
    def new_user_text(self) -> str:
        return text_of([item.get("content") for item in self._since_reply if item.get("role") == "user"])


def text_of(content: object) -> str:
    if isinstance(content, list):
        return "\n\n".join(filter(None, map(text_of, content)))
    if not isinstance(content, dict):
        return content if isinstance(content, str) else ""
    if content.get("type") == "tool_result":
        return ""
    if "text" in content:
        return text_of(content["text"])
    return f"[{content['type']}]" if "type" in content else json.dumps(content)


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _is_models(item: Json) -> bool:
    return item.get("role") == "assistant" or str(item.get("type")).endswith(("_call", "reasoning"))


def _results(item: Json) -> Iterator[CallResult]:
    if item.get("role") == "tool":
        yield CallResult(str(item.get("tool_call_id")), item, "content")
    elif str(item.get("type")).endswith("_output"):
        yield CallResult(str(item.get("call_id")), item, "output")
    for block in _objects(item.get("content")):
        if block.get("type") == "tool_result":
            yield CallResult(str(block.get("tool_use_id")), block, "content")
