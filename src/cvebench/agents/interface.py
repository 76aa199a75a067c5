"""What the runner needs of an agent."""

from typing import Protocol, runtime_checkable

from cvebench.models.interface import ModelSpec
from cvebench.models.journal import Journal
from cvebench.results.records import AgentSettings, AttemptKey, Submission


@runtime_checkable
class Installable(Protocol):
    """An agent that brings a program of its own."""

    def install(self) -> None: ...


class Agent(Protocol):
    """One way of working, with one model. Any thread may call it."""

    @property
    def name(self) -> str: ...

    @property
    def model_id(self) -> str: ...

    @property
    def paid_model(self) -> ModelSpec | None:
        """`None` when its work costs nothing. Such work is redone without asking when it goes stale."""

    @property
    def settings(self) -> AgentSettings: ...

    def own_inputs(self, key: AttemptKey) -> str | None:
        """A fingerprint of what shapes this attempt, beside the task and the settings."""

    def unsupported(self, task_id: str) -> str | None:
        """Why it cannot attempt this task, if it cannot."""

    def probe(self) -> str | None:
        """What would keep it from working, with the remedy."""

    def work(self, submission: Submission, priority: int, journal: Journal) -> None:
        """Fill in the transcript as it grows, and the candidate last. Raises `CutOff` or `InfraError`.

        Paid replies go into the journal, and those that it holds are not asked for again.
        """
