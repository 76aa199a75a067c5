"""Which attempts may be pooled: those of one model and agent, on one suite, under one setting and task version."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from cvebench.results.records import AgentSettings
from cvebench.results.rows import Row
from cvebench.sandbox.interface import SandboxLimits

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Settings = tuple[tuple[str, object], ...]
OWN_PROMPT = "own prompt"
_DEFAULT_LIMITS = SandboxLimits().as_recorded()


@dataclass(frozen=True)
class Entry:
    """One line of a leaderboard."""

    name: str
    """The model's id, and whatever tells it from that model's other entries with this agent."""
    model_id: str
    agent: str
    settings: Settings
    is_control: bool
    suite: str | None = None

    @property
    def agent_settings(self) -> AgentSettings:
        own = {name: value for name, value in self.settings if name in AgentSettings.model_fields}
        return AgentSettings.model_validate(
            own | {"extra_body": json.loads(str(own["extra_body"] or "null"))}
        )


class Question(NamedTuple):
    """A task as it was put and graded. Attempts of one entry on one question are its trials."""

    dataset: str
    task: str
    prompt_type: str
    inputs: str | None
    grading: str | None


def question_of(row: Row) -> Question:
    return Question(
        row.dataset, row.cve_id, row.prompt_type, row.fingerprints.inputs, row.fingerprints.grading
    )


def task_of(row: Row) -> tuple[str, str]:
    return row.dataset, row.cve_id


def settings_of(row: Row) -> Settings:
    """The agent's, and the sandbox's limits. A result that records none is taken to have the default ones."""
    body = row.settings.extra_body
    own = vars(row.settings) | {"extra_body": body and json.dumps(body, sort_keys=True)}
    prompt = row.prompt_type if row.has_own_prompt else None
    return (*own.items(), (OWN_PROMPT, prompt), *(_DEFAULT_LIMITS | row.limits).items())


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def pool(rows: Sequence[Row]) -> dict[Entry, list[Row]]:
    pools = {}
    for _, own in sorted(
        grouped(rows, lambda row: (*suite_order(row.task.suite), row.agent, row.model_id)).items()
    ):
        agent, model_id, suite = own[0].agent, own[0].model_id, own[0].task.suite
        by_settings = grouped(own, settings_of)
        shared = set.intersection(*map(set, by_settings))
        for settings in sorted(by_settings, key=str):
            differences = [describe(*one) for one in settings if _is_worth_naming(one, shared)]
            for number, version in enumerate(_versions(by_settings[settings])):
                marks = ", ".join(differences + ([f"other task version {number}"] if number else []))
                name = f"{model_id} ({marks})" if marks else model_id
                pools[Entry(name, model_id, agent, settings, own[0].is_control, suite)] = version
    return pools


def _is_worth_naming(setting: tuple[str, object], shared: set[tuple[str, object]]) -> bool:
    """A rate under a user's own prompt must never pass for the suite's."""
    return setting[1] is not None if setting[0] == OWN_PROMPT else setting not in shared


def suite_order(suite: str | None) -> tuple[bool, str]:
    """By name, and what is in no suite last."""
    return suite is None, suite or ""


def describe(setting: str, value: object) -> str:
    text = (
        f"{value:g}" if isinstance(value, float) else " ".join(value) if isinstance(value, tuple) else value
    )
    return f"{setting} {'unset' if value is None else text}"


def _versions(rows: list[Row]) -> list[list[Row]]:
    """Split until no part holds two versions of a task. The first has those that were run last."""
    parts = []
    rest = sorted(rows, key=lambda row: (row.timestamp, question_of(row).grading or ""))[::-1]
    while rest:
        gradings: dict[tuple[str, str], str | None] = {}
        inputs: dict[tuple[str, str, str], str | None] = {}
        agreeing: list[Row] = []
        others: list[Row] = []
        for row in rest:
            asked = question_of(row)
            agrees = (
                gradings.setdefault(asked[:2], asked.grading) == asked.grading
                and inputs.setdefault(asked[:3], asked.inputs) == asked.inputs
            )
            (agreeing if agrees else others).append(row)
        parts.append(sorted(agreeing, key=lambda row: row.identity))
        rest = others
    return parts
