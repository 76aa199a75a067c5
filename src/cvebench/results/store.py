"""A run folder. Nothing that was paid for is ever deleted from it: it is replaced whole, or moved aside."""

import contextlib
import logging
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import BaseFileLock, FileLock

from cvebench.errors import UsageError
from cvebench.files import fingerprint, read_model, read_text, write_atomically
from cvebench.results.index import RUN_FILE, DamagedResult, Listing, list_results, read_record
from cvebench.results.names import result_name
from cvebench.results.records import SCORED_STATUSES, AttemptKey, Record, Result, Submission

log = logging.getLogger(__name__)

_PENDING = ".pending"
_JOURNALS = ".journals"
_PROMPTS = ".prompts"


class RunInfo(Record):
    schema_version: Literal[1] = 1
    sandbox: str | None = None
    command: str | None = None
    """Of the latest run."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is a file. Pass --run-dir a folder.")
        self.path = path
        self.ledger_path = path / "ledger.jsonl"
        self.log_path = path / "run.log"

    def info(self) -> RunInfo:
        return read_model(self.path / RUN_FILE, RunInfo) if (self.path / RUN_FILE).exists() else RunInfo()

    def templates(self) -> dict[str, str]:
        """The user's own prompts that runs here have used, so that their results can be graded again."""
        return {file.stem: read_text(file) for file in (self.path / _PROMPTS).glob("*.md")}

    def keep_templates(self, templates: Mapping[str, str]) -> None:
        for name, text in templates.items():
            write_atomically(self.path / _PROMPTS / f"{name}.md", text)

    def begin(self, info: RunInfo) -> None:
        (self.path / ".index").mkdir(parents=True, exist_ok=True)
        write_atomically(self.path / RUN_FILE, info.model_dump_json(indent=1) + "\n")

    def list_results(self) -> Listing:
        return list_results(self.path)

    def existing_names(self, key: AttemptKey) -> list[str]:
        """A result that was exported has another spelling of its name."""
        names = {str(result_name(key)), str(result_name(key, portable=True))}
        return sorted(name for name in names if (self.path / name).exists())

    def save(self, result: Result, *, replaces: str | None = None) -> str:
        name = replaces or str(result_name(result))
        write_atomically(self.path / name, result.model_dump_json(indent=1) + "\n")
        if result.candidate.exists or result.status in SCORED_STATUSES:
            for unfinished in self.unfinished_names(result):
                (self.path / unfinished).unlink(missing_ok=True)
        return name

    def save_pending(self, submission: Submission) -> None:
        """Keep finished work that has no verdict yet."""
        write_atomically(self.path / self.pending_name(submission), submission.model_dump_json())

    def pending(self, key: AttemptKey) -> Submission | None:
        """Raises `DamagedResult`."""
        try:
            return read_record(self.path / self.pending_name(key), Submission)
        except FileNotFoundError:
            return None

    def pending_keys(self) -> list[AttemptKey]:
        keys = []
        for path in sorted((self.path / _PENDING).glob("**/[!.]*.json")):
            try:
                keys.append(read_record(path, Submission).key)
            except FileNotFoundError:
                continue
            except DamagedResult as error:
                log.warning("Finished work cannot be read, and is kept. %s", error)
        return keys

    def pending_name(self, key: AttemptKey) -> str:
        return f"{_PENDING}/{result_name(key)}"

    def journal_path(self, key: AttemptKey) -> Path:
        return self.path / self._journal_name(key)

    def unfinished_names(self, key: AttemptKey) -> list[str]:
        """Where an attempt's paid work is until it has a result."""
        return [self.pending_name(key), self._journal_name(key)]

    def lock(self, key: AttemptKey) -> BaseFileLock:
        """Held while an attempt is worked on. The kernel frees it when a run dies."""
        (self.path / ".locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / ".locks" / fingerprint(str(result_name(key))))

    def move_aside(self, names: Iterable[str], into: Literal[".trash", ".damaged"]) -> Path:
        destination = self.path / into / datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%f")
        for name in names:
            if (self.path / name).exists():
                (destination / name).parent.mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileNotFoundError):
                    (self.path / name).rename(destination / name)
        return destination

    @staticmethod
    def _journal_name(key: AttemptKey) -> str:
        return f"{_JOURNALS}/{result_name(key).with_suffix('.jsonl')}"
