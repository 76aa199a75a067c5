"""An attempt's paid replies, on disk before they are used, so that its conversation can go on after any stop."""

import logging
import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from cvebench.errors import CutOff
from cvebench.models.interface import Reply, ToolResult
from cvebench.models.wire.base import Json
from harness.protocol import HttpReply

log = logging.getLogger(__name__)

SCHEMA_VERSION = 1


class Relayed(BaseModel):
    """What it takes to give an outside agent the same reply again."""

    position: str
    source_hash: str | None
    """Of the tree when the agent asked. None if its sandbox was lost before it said."""
    results: list[Any]
    """What the request told of the last reply's calls, in the order of their ids."""
    http: HttpReply


class JournalEntry(BaseModel):
    """One reply, and what led to it."""

    message: str | list[ToolResult] | None
    """What the model was told. None where it went on after a pause."""
    reply: Reply
    history: list[Json]
    """The reply as the provider wants it back, signed reasoning included."""
    paused: bool = False
    relayed: Relayed | None = None


class _Stamp(BaseModel):
    schema_version: int = SCHEMA_VERSION
    basis: str = ""


class _Line(_Stamp):
    entry: JournalEntry


class Journal:
    """One line for each reply. Whoever holds the attempt's lock may use it."""

    def __init__(self, path: Path, basis: str) -> None:
        """`basis` is a fingerprint of all that shapes the conversation: the prompt, source and settings."""
        self.path = path
        self._basis = basis

    @property
    def is_stale(self) -> bool:
        """Whether its conversation was begun with another prompt or other settings."""
        try:
            with self.path.open("rb") as file:
                stamp = _Stamp.model_validate_json(file.readline())
        except (FileNotFoundError, ValidationError):
            return False
        return stamp.schema_version == SCHEMA_VERSION and stamp.basis != self._basis

    def read(self) -> list[JournalEntry]:
        """The entries before the first broken line. Raises `CutOff` rather than pay for a whole one again."""
        if self.is_stale:
            raise CutOff(
                "Their conversations were begun with another prompt or other settings. Go back to those to "
                "finish them, or pass --rerun-stale to pay for them again."
            )
        lines = self.path.read_bytes().splitlines(keepends=True) if self.path.exists() else []
        entries: list[JournalEntry] = []
        for line in lines:
            if (entry := self._parse(line)) is None:
                self._cut_after(lines[: len(entries)], lines[len(entries) :])
                break
            entries.append(entry)
        return entries

    def append(self, entry: JournalEntry) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(_Line(basis=self._basis, entry=entry).model_dump_json().encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _parse(self, line: bytes) -> JournalEntry | None:
        try:
            if _Stamp.model_validate_json(line).schema_version > SCHEMA_VERSION:
                raise CutOff(f"{self.path} was written by a newer cve-bench. Upgrade to finish it.")
            return _Line.model_validate_json(line).entry if line.endswith(b"\n") else None
        except ValidationError:
            return None

    def _cut_after(self, whole: list[bytes], rest: list[bytes]) -> None:
        # A line without its end is only a write that a kill or a full disk cut short.
        if rest[0].endswith(b"\n"):
            kept = self.path.with_suffix(".damaged")
            with kept.open("ab") as file:
                file.writelines(rest)
            log.warning(
                "%s is damaged at line %d. The conversation goes on from before it, and the rest is kept in %s.",
                *(self.path, len(whole) + 1, kept.name),
            )
        os.truncate(self.path, sum(map(len, whole)))
