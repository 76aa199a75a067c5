"""What is left to do, judged by the content of what is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal

from cvebench.agents.interface import Agent
from cvebench.datasets.interface import Dataset
from cvebench.files import fingerprint
from cvebench.grading.grader import Grader
from cvebench.models.interface import ModelSpec
from cvebench.models.journal import Journal
from cvebench.results.index import Listing, UnreadableResult
from cvebench.results.names import result_name
from cvebench.results.records import HISTORY_TRUNCATED, NOT_RESUMABLE, SCORED_STATUSES, AttemptKey, Identity
from cvebench.results.rows import Row
from cvebench.results.store import RunFolder

Step = Literal["work", "grade", "skip", "stale"]
_BEGUN_FIRST = -(10**9)


@dataclass(frozen=True)
class Scope:
    task_ids: Sequence[str]
    prompt_types: Sequence[str]
    agents: Sequence[Agent]
    trials: int = 1

    def attempts(self, dataset: Dataset) -> Iterator[tuple[AttemptKey, Agent]]:
        """Task by task, so that a half-finished run still compares models."""
        trials = range(1, self.trials + 1)
        for task_id, trial, prompt_type, agent in product(
            self.task_ids, trials, self.prompt_types, self.agents
        ):
            names = {"cve_id": task_id, "model_id": agent.model_id, "prompt_type": prompt_type}
            if dataset.has_prompt(task_id, prompt_type):
                yield AttemptKey(**names, dataset=dataset.name, agent=agent.name, trial=trial), agent


@dataclass(frozen=True)
class Attempt:
    key: AttemptKey
    agent: Agent | None
    """None where only a saved candidate is to be graded."""
    step: Literal["work", "grade"]
    priority: int
    file: str | None = None
    """Its result's name, if it has one."""
    regrade: bool = False

    @property
    def model_to_ask(self) -> ModelSpec | None:
        return self.agent.paid_model if self.agent and self.step == "work" else None


@dataclass
class Plan:
    todo: list[Attempt] = field(default_factory=list)
    done: list[Row] = field(default_factory=list)
    stale: list[Row] = field(default_factory=list)
    to_trash: list[Row] = field(default_factory=list)
    pending_to_trash: list[AttemptKey] = field(default_factory=list)
    history: list[Row] = field(default_factory=list)
    """All that the folder holds, in scope or not."""
    nothing_to_grade: set[Identity] = field(default_factory=set)
    """Attempts that are known to have no candidate, and so need no task built."""

    @property
    def paid(self) -> list[Attempt]:
        return [attempt for attempt in self.todo if attempt.model_to_ask]

    def add(self, key: AttemptKey, agent: Agent | None, step: Step, row: Row | None, regrade: bool) -> None:
        if step == "work" or step == "grade":
            self.todo.append(Attempt(key, agent, step, len(self.todo), row.file if row else None, regrade))
        elif row:
            (self.done if step == "skip" else self.stale).append(row)


def make_plan(
    dataset: Dataset,
    grader: Grader,
    attempts: Iterator[tuple[AttemptKey, Agent]],
    folder: RunFolder,
    *,
    clean: bool = False,
    rerun_stale: bool = False,
    regrade: bool = False,
) -> Plan:
    """Reads the folder, and changes no result in it."""
    stored = folder.list_results()
    rows, pending = _by_identity(stored), {key.identity for key in folder.pending_keys()}
    plan = Plan(history=stored.rows)
    for key, agent in attempts:
        row, is_pending = rows.get(key.identity), key.identity in pending
        if stored.damaged and isinstance(
            problem := stored.damaged.get(str(result_name(key))), UnreadableResult
        ):
            raise problem
        step = next_step(dataset, grader, agent, key, row, is_pending=is_pending, regrade=regrade)
        is_begun = step == "work" and bool(agent.paid_model) and folder.journal_path(key).exists()
        is_stale = (
            step == "stale"
            or (row and row.failure_reason in (HISTORY_TRUNCATED, NOT_RESUMABLE))
            or (is_begun and journal_of(dataset, agent, key, folder).is_stale)
        )
        if (clean and not unsupported_reason(dataset, agent, key)) or (rerun_stale and is_stale):
            plan.to_trash += [row] if row else []
            plan.pending_to_trash += [key] if is_pending or folder.journal_path(key).exists() else []
            step, row, is_begun = "work", None, False
        plan.add(key, agent, step, row, regrade)
        if is_begun:
            # Finish what is partly paid for before beginning more.
            plan.todo[-1] = replace(plan.todo[-1], priority=_BEGUN_FIRST + len(plan.todo))
    return plan


def plan_regrade(
    dataset: Dataset, grader: Grader, folder: RunFolder, task_ids: Sequence[str], models: Sequence[str]
) -> Plan:
    """Every saved candidate of these tasks, and of these models if any are named."""
    stored = folder.list_results()
    rows, pending = _by_identity(stored), {key.identity: key for key in folder.pending_keys()}
    plan = Plan(history=stored.rows)
    keys = {
        row.identity: row.key
        for row in stored.rows
        if row.has_candidate or row.failure_reason == "no_submission"
    } | pending
    for identity, key in sorted(keys.items()):
        if key.dataset == dataset.name and key.cve_id in task_ids and (not models or key.model_id in models):
            row = rows.get(identity)
            step = next_step(dataset, grader, None, key, row, is_pending=identity in pending, regrade=True)
            plan.add(key, None, step, row, regrade=True)
    return plan


def next_step(
    dataset: Dataset,
    grader: Grader,
    agent: Agent | None,
    key: AttemptKey,
    row: Row | None,
    *,
    is_pending: bool,
    regrade: bool,
) -> Step:
    if unsupported_reason(dataset, agent, key):
        # A record that holds no work is written afresh, so that it stays in its suite.
        is_replaced = (
            row
            and row.status == "unsupported"
            and not row.has_candidate
            and bool(grader.due_steps(row.cve_id, row.fingerprints))
        )
        return "skip" if is_pending or (row and not is_replaced) else "work"
    # Paid work is graded whatever has changed since; free work is as well done again.
    if is_pending and (agent is None or agent.paid_model):
        return "grade"
    if row is None or not (row.status in SCORED_STATUSES or row.has_candidate):
        return "work"
    if _is_stale(dataset, agent, row):
        return "stale" if agent is None or agent.paid_model else "work"
    is_outdated = bool(grader.due_steps(row.cve_id, row.fingerprints))
    # A failure without a candidate must follow the other results into a new version, or the rate would rise.
    if is_outdated and row.failure_reason == "no_submission":
        return "grade"
    needs_verdict = regrade or is_outdated or row.status not in SCORED_STATUSES
    return "grade" if needs_verdict and row.has_candidate else "skip"


def _is_stale(dataset: Dataset, agent: Agent | None, row: Row) -> bool:
    """A file with only the minimal fields does not say what made it, and stands."""
    if row.fingerprints.inputs is None:
        return False
    if row.fingerprints.inputs != dataset.inputs_fingerprint(row.cve_id, row.prompt_type):
        return True
    return agent is not None and (
        row.settings != agent.settings or row.fingerprints.agent != agent.own_inputs(row)
    )


def journal_of(dataset: Dataset, agent: Agent, key: AttemptKey, folder: RunFolder) -> Journal:
    inputs = dataset.inputs_fingerprint(key.cve_id, key.prompt_type)
    basis = fingerprint(inputs, agent.own_inputs(key), agent.settings.model_dump(exclude_none=True))
    return Journal(folder.journal_path(key), basis)


def unsupported_reason(dataset: Dataset, agent: Agent | None, key: AttemptKey) -> str | None:
    return dataset.unsupported(key.cve_id) or (agent.unsupported(key.cve_id) if agent else None)


def _by_identity(stored: Listing) -> dict[Identity, Row]:
    return {row.identity: row for row in stored.rows}
