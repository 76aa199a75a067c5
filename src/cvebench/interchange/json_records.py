"""The records of a JSON file, each with its line: one a line, in a list, or in an object keyed by id."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# Files that were joined with `cat` have a byte-order mark in the middle.
_GAP = re.compile(r"[\s\ufeff]*")
_SEPARATOR = re.compile(r"\s*[,:]?\s*")


@dataclass(frozen=True)
class JsonRecord:
    line: int
    value: Any = None
    key: str | None = None
    """Its key, in an object keyed by id."""
    problem: str | None = None


class _RepeatedKey(ValueError):
    pass


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return fields


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._lenient = json.JSONDecoder()
        self._strict = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys)
        self._counted, self._line = 0, 1

    def entries(self) -> Iterator[JsonRecord]:
        position = 0
        while (start := self._skip(_GAP, position)) < len(self._text):
            try:
                value, position = self._lenient.raw_decode(self._text, start)
            except (ValueError, RecursionError) as error:
                position = self._text.find("\n", start) + 1 or len(self._text)
                # A record on one line is at fault itself, though the parser may stumble only on the next.
                spans_lines = self._text[start:position].strip() in ("[", "{") or self._text[start] == "["
                line = getattr(error, "lineno", 0) if spans_lines else 0
                cause = getattr(error, "msg", "it is too long or too deeply nested").removesuffix(" at")
                yield JsonRecord(line or self._line_at(start), problem=f"not valid JSON ({cause})")
                if spans_lines:
                    return
                continue
            if isinstance(value, list) or _is_keyed_by_id(value):
                yield from self._members(start, position - 1, is_keyed=isinstance(value, dict))
            else:
                yield self._entry(start)

    def _members(self, opening: int, closing: int, *, is_keyed: bool) -> Iterator[JsonRecord]:
        position, key = opening + 1, None
        while (position := self._skip(_SEPARATOR, position)) < closing:
            if is_keyed:
                key, position = self._lenient.raw_decode(self._text, position)
                position = self._skip(_SEPARATOR, position)
            yield self._entry(position, key)
            position = self._lenient.raw_decode(self._text, position)[1]

    def _entry(self, start: int, key: str | None = None) -> JsonRecord:
        line = self._line_at(start)
        try:
            return JsonRecord(line, self._strict.raw_decode(self._text, start)[0], key)
        except _RepeatedKey as error:
            return JsonRecord(line, problem=f"key '{error}' stands twice (remove one)")

    def _skip(self, pattern: re.Pattern[str], position: int) -> int:
        match = pattern.match(self._text, position)
        return match.end() if match else position

    def _line_at(self, position: int) -> int:
        self._line += self._text.count("\n", self._counted, position)
        self._counted = position
        return self._line


def _is_keyed_by_id(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(isinstance(item, dict) for item in value.values())


def read_entries(text: str) -> Iterator[JsonRecord]:
    return _Reader(text).entries()
