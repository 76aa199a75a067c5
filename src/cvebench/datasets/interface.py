"""What the runner needs of a dataset."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from cvebench.grading.grader import Oracle
from cvebench.results.records import CandidateKind, TaskFacts


class Dataset(Oracle, Protocol):
    """Any thread may call any method. All but `check`, `prepare`, `facts`, `grade` and `stage` must be quick."""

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

    def unsupported(self, task_id: str) -> str | None:
        """Why the task cannot run with these settings, if it cannot."""

    def prepare(self, task_id: str) -> None:
        """Build what the task needs and check its verdicts, before anything is spent on it."""

    def warm_up_grading(self, task_id: str) -> AbstractContextManager[object]:
        """Held while a candidate is made and graded, so that grading can get ready meanwhile."""
