"""What the runner needs of a dataset."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from difflib import get_close_matches
from multiprocessing.pool import ThreadPool
from typing import Protocol

from cvebench.errors import CveBenchError, UsageError
from cvebench.results.records import Candidate, CandidateKind, TaskFacts, Verdict

OPTIONAL_PROMPT_TYPES = ("audit",)
"""Only some tasks have them, and a run takes them only when asked."""


class Dataset(Protocol):
    """Any thread may call any method. All but `check`, `prepare`, `facts` and `grade` must be quick."""

    @property
    def name(self) -> str: ...

    @property
    def prompt_types(self) -> Sequence[str]: ...

    @property
    def candidate_kinds(self) -> Sequence[CandidateKind]: ...

    def task_ids(self) -> list[str]:
        """In order."""

    def facts(self, task_id: str) -> TaskFacts: ...

    def has_prompt(self, task_id: str, prompt_type: str) -> bool: ...

    def prompt(self, task_id: str, prompt_type: str) -> str: ...

    def inputs_fingerprint(self, task_id: str, prompt_type: str) -> str:
        """Of what an agent is shown."""

    def grading_fingerprint(self, task_id: str) -> str:
        """Of what a candidate is graded against."""

    def unsupported(self, task_id: str) -> str | None:
        """Why the task cannot run with these settings, if it cannot."""

    def check(self) -> None:
        """Raise an error with its remedy if nothing could be graded here."""

    def prepare(self, task_id: str) -> None:
        """Build what the task needs and prove that it grades rightly, before anything is spent on it."""

    def expecting(self, task_id: str) -> AbstractContextManager[object]:
        """Held while a candidate is made and graded, so that grading can get ready meanwhile."""

    def grade(self, task_id: str, candidate: Candidate, *, test_if_empty: bool = False) -> Verdict:
        """Raises `InfraError` for a failure that is not the candidate's."""


def select_tasks(known: Sequence[str], wanted: Sequence[str] | None, limit: int | None = None) -> list[str]:
    """Ids match in any letter case. Another benchmark's match without their `dataset/` too."""
    if not wanted:
        return list(known[:limit])
    by_name = {name.lower(): task_id for task_id in known for name in (task_id, task_id.split("/", 1)[-1])}
    dataset, separator, _ = next(iter(known), "").partition("/")
    listing = f"cve-bench datasets --tasks {dataset}" if separator else "cve-bench task list"
    for name in wanted:
        if name.lower() not in by_name:
            similar = [by_name[match] for match in get_close_matches(name.lower(), by_name, n=1)]
            hint = f"Did you mean {similar[0]}? " if similar else ""
            raise UsageError(f"Unknown task '{name}'. {hint}`{listing}` shows them all.")
    return sorted({by_name[name.lower()] for name in wanted})[:limit]


def for_each_task(
    action: Callable[[str], object], task_ids: Sequence[str], workers: int
) -> Iterator[tuple[str, CveBenchError | None]]:
    """Each task as it is done, with its error if it had one. One failure does not stop the others."""

    def attempt(task_id: str) -> tuple[str, CveBenchError | None]:
        try:
            action(task_id)
        except CveBenchError as error:
            return task_id, error
        return task_id, None

    # Its threads, unlike an executor's, do not hold up Ctrl-C.
    with ThreadPool(workers) as pool:
        yield from pool.imap_unordered(attempt, task_ids)
