"""An append-only record of every billed request, and the budget that caps its total."""

import json
import logging
import os
import threading
from collections import deque
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import get_args

from filelock import FileLock
from pydantic import BaseModel, Field

from cvebench.errors import CveBenchError, UsageError
from cvebench.models.interface import Usage
from harness.protocol import ReplyEnd

log = logging.getLogger(__name__)

SCHEMA_VERSION = 1
PROBE = "probe"
"""In place of an attempt's label."""


class LedgerLine(BaseModel):
    schema_version: int = SCHEMA_VERSION
    timestamp: datetime = Field(default_factory=lambda: datetime.now(UTC))
    attempt: str
    model: str
    outcome: str
    """How the reply ended, or what went wrong with it."""
    usage: Usage | None
    """None if the provider began to answer and never said what it billed."""
    cost_usd: float | None = Field(ge=0, allow_inf_nan=False)


class Ledger:
    """Threads and processes may share one file. Nothing is created before the first entry."""

    def __init__(self, path: Path, budget_usd: float | None = None) -> None:
        self.path = path
        self.budget_usd = budget_usd
        self.write_problem: str | None = None
        """Set while entries cannot be written. They are held, counted, and written with the next one."""
        self._lock = threading.Lock()
        self._unwritten: deque[LedgerLine] = deque()
        self._bytes_read = 0
        self._total_read = Decimal(0)
        self._costs: dict[tuple[str, str], Decimal | None] = {}
        self._read_new_lines()

    @property
    def total_usd(self) -> float:
        """All known costs, those of earlier runs and of other processes included."""
        with self._lock:
            self._read_new_lines()
            return float(self._total_read + sum(map(_cost, self._unwritten)))

    @property
    def exhausted(self) -> bool:
        return self.budget_usd is not None and self.total_usd >= self.budget_usd

    def costs(self) -> dict[tuple[str, str], float | None]:
        """By attempt and model. None where tokens were billed at an unknown price."""
        with self._lock:
            self._read_new_lines()
            return {key: None if cost is None else float(cost) for key, cost in self._costs.items()}

    def record(self, entry: LedgerLine) -> None:
        """Does not raise on a full disk, which would lose the reply that was just paid for."""
        with self._lock:
            self._unwritten.append(entry)
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(self.path.with_name(f".{self.path.name}.lock")).acquire(poll_interval=0.002):
                    while self._unwritten:
                        self._append(self._unwritten[0].model_dump_json().encode() + b"\n")
                        self._unwritten.popleft()
                self.write_problem = None
            except OSError as error:
                self.write_problem = (
                    f"Cannot write {self.path}: {error.strerror}. Make room or allow writing, then resume."
                )
                log.error("%s Not yet in the ledger: %s", self.write_problem, entry.model_dump_json())

    def _append(self, line: bytes) -> None:
        with self.path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                line = b"\n" + line  # A writer was killed in mid-line.
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(size)
                raise

    def _read_new_lines(self) -> None:
        try:
            with self.path.open("rb") as file:
                file.seek(self._bytes_read)
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    if entry := self._parse(line):
                        self._count(entry)
                    self._bytes_read += len(line)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise CveBenchError(f"Cannot read the ledger {self.path}: {error.strerror}.") from error

    def _count(self, entry: LedgerLine) -> None:
        self._total_read += _cost(entry)
        so_far = self._costs.get(key := (entry.attempt, entry.model), Decimal(0))
        is_unknown = entry.cost_usd is None and (entry.usage or entry.outcome in get_args(ReplyEnd))
        self._costs[key] = None if so_far is None or is_unknown else so_far + _cost(entry)

    def _parse(self, line: bytes) -> LedgerLine | None:
        try:
            fields = json.loads(line)
            if fields["schema_version"] > SCHEMA_VERSION:
                raise UsageError(f"{self.path} was written by a newer cve-bench. Upgrade to use this folder.")
            return LedgerLine.model_validate(fields)
        except (ValueError, KeyError, TypeError):
            if line.strip():
                log.warning("%s: a damaged line at byte %d is not counted.", self.path, self._bytes_read)
            return None


def _cost(entry: LedgerLine) -> Decimal:
    # As floats, ten costs of 0.1 would stay under a budget of 1.
    return Decimal(str(entry.cost_usd or 0))
