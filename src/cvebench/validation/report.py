"""What validation found: the form that `validate --json` writes."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, computed_field

from cvebench.grading.sides import MAX_PROBLEMS, first_few
from cvebench.tasks.formats import Gates

PHASES = ("lint", "build", "vulnerable", "fixed", "regression", "repeats", "leaks", "controls", "mutation")


class Phase(BaseModel):
    name: str
    problems: list[str] = []
    warnings: list[str] = []


def phase(
    name: str, problems: Iterable[str], warnings: Iterable[str] = (), most: int = MAX_PROBLEMS
) -> Phase:
    return Phase(name=name, problems=first_few(problems, most), warnings=list(warnings))


class ControlReport(BaseModel):
    name: str
    origin: str
    proof: str
    expected: Gates
    got: Gates | None = None
    """`None` where it could not be graded."""
    review_flags: list[str] = []


class MutantReport(BaseModel):
    id: str
    description: str
    status: Literal["killed", "harmless", "survived"]


class _Counts(BaseModel):
    @abstractmethod
    def all_controls(self) -> list[ControlReport]: ...

    @abstractmethod
    def all_mutants(self) -> list[MutantReport]: ...

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_passes(self) -> int:
        """Wrong controls that were graded solved."""
        return sum(
            bool(one.got and one.got.solved) and not one.expected.solved for one in self.all_controls()
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_failures(self) -> int:
        """Right controls that were graded unsolved."""
        return sum(
            bool(one.got and not one.got.solved) and one.expected.solved for one in self.all_controls()
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def surviving_mutants(self) -> int:
        return sum(mutant.status == "survived" for mutant in self.all_mutants())


class TaskReport(_Counts):
    id: str
    status: Literal["running", "passed", "failed", "unsupported"] = "running"
    cached: bool = False
    """It passed before, and nothing has changed since."""
    reference: str | None = None
    phases: list[Phase] = []
    controls: list[ControlReport] = []
    mutants: list[MutantReport] = []

    @property
    def has_problems(self) -> bool:
        return any(one.problems for one in self.phases)

    def all_controls(self) -> list[ControlReport]:
        return self.controls

    def all_mutants(self) -> list[MutantReport]:
        return self.mutants


class ValidationReport(_Counts):
    schema_version: int = 1
    sandbox: str | None = None
    tasks: list[TaskReport]
    suite_problems: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not self.suite_problems and all(
            task.status in ("passed", "unsupported") for task in self.tasks
        )

    def all_controls(self) -> list[ControlReport]:
        return [control for task in self.tasks for control in task.controls]

    def all_mutants(self) -> list[MutantReport]:
        return [mutant for task in self.tasks for mutant in task.mutants]
