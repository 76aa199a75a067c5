"""A run's life cycle, from its plan to its report."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from cvebench.datasets.cve import CveDataset
from cvebench.models.routing import redact, secrets
from cvebench.report.writer import is_up_to_date, write_report
from cvebench.results.store import RunFolder, RunInfo
from cvebench.runner.plan import Plan
from cvebench.runner.run import Run, RunTotals
from cvebench.runner.schedule import Ended
from cvebench.text import printable

log = logging.getLogger(__name__)

Watcher = AbstractContextManager[Callable[[Ended], None]]
"""Entered while attempts are under way. What it gives is called as each one ends."""


def carry_out(run: Run, plan: Plan, watcher: Watcher, command: str | None = None) -> RunTotals:
    """Check the set-up and build the tasks, and only then remove or spend anything."""
    run.folder.path.mkdir(parents=True, exist_ok=True)
    with logging_to_folder(run), closing(run.pool):
        log.debug("Started: %s", command or "from Python")
        broken = run.get_ready(plan)
        # A folder remembers only a sandbox that has worked.
        has_worked = any(attempt.key.cve_id not in broken for attempt in plan.todo)
        run.folder.begin(
            RunInfo(sandbox=run.sandbox if has_worked else run.folder.info().sandbox, command=command)
        )
        if isinstance(run.dataset, CveDataset):
            run.folder.keep_templates(run.dataset.corpus.templates)
        with watcher as on_ended:
            return run.carry_out(plan, broken, on_ended)


def update_report(folder: RunFolder, *, has_changed: bool) -> list[str]:
    """Of the whole folder. Returns its warnings."""
    if not has_changed and is_up_to_date(folder.path):
        return []
    analysis = write_report([folder.path], folder.path, allow_empty=True)
    return analysis.collection.warnings + [
        text for board in analysis.boards for text in board.changed_servers()
    ]


@contextmanager
def logging_to_folder(run: Run) -> Iterator[None]:
    logger, handler = logging.getLogger("cvebench"), _RunLog(run.folder.log_path, secrets(run.config))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _RunLog(logging.Handler):
    def __init__(self, path: Path, secrets: Sequence[str]) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self._path = path
        self._secrets = secrets

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with self._path.open("a", encoding="utf-8") as file:
                print(printable(redact(self.format(record), self._secrets)), file=file)
        except OSError:
            # A full disk is reported by the write that matters: the result's.
            return
