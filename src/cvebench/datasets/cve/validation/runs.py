"""Test runs for validation: side by side, and cached by everything that goes into one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from pydantic import BaseModel

from cvebench.cache import Records
from cvebench.datasets.cve.agent_session import agent_session
from cvebench.datasets.cve.controls import control_calls
from cvebench.datasets.cve.environment import Environment
from cvebench.datasets.cve.trial import REGRESSION, Staged, SuiteRun, Trial, grade_request, run_trial
from cvebench.files import fingerprint
from cvebench.sandbox.context import harness_fingerprint
from harness.bench.suite import Suite
from harness.bench.verdict import PASSED

Item = TypeVar("Item")
Value = TypeVar("Value")


class _StoredRun(BaseModel):
    staged: Staged
    run: SuiteRun


class PlayedControl(BaseModel):
    patch: str
    errors: list[str]


class Runs:
    """Each suite is stored by itself, so an edit to the hidden tests reruns no regression test."""

    def __init__(self, environment: Environment, records: Records, *, force: bool = False) -> None:
        self.environment = environment
        self._records = records
        self._force = force
        limits = asdict(environment.sandboxes.limits)
        self._setting = (environment.image.id, harness_fingerprint(), limits, grade_request(environment.task))

    def side_by_side(self, action: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        # Its threads, unlike an executor's, do not hold up Ctrl-C.
        with ThreadPool(self.environment.sandboxes.test_slots.count) as pool:
            return pool.map(action, items, chunksize=1)

    def run_all(self, patch: str, repeat: int = 0) -> Trial:
        return self._run(patch, self.environment.suites, repeat)

    def run_until_failure(self, patch: str) -> Trial:
        suites = [replace(suite, stops_at_failure=True) for suite in self.environment.suites]
        trial = self._run(patch, [suite for suite in suites if suite.name != REGRESSION])
        if trial.lost or any(map(_has_failure, trial.suites.values())):
            return trial
        rest = self._run(patch, [suite for suite in suites if suite.name == REGRESSION])
        return replace(rest, suites=trial.suites | rest.suites)

    def forget_failures(self, patch: str, repeat: int = 0) -> None:
        """For a run that was not as expected: the next validation must see the failure again to report it."""
        for suite in self.environment.suites:
            key = self._key(patch, suite, repeat)
            if (stored := self._records.get(key, _StoredRun)) and _has_failure(stored.run):
                self._records.remove(key)

    def play(self, control: str) -> PlayedControl:
        """Through the real loop and tools."""
        calls = control_calls(self.environment.task, self.environment.source, control)
        key = fingerprint(self._setting, [asdict(call) for call in calls])
        if not self._force and (played := self._records.get(key, PlayedControl)):
            return played
        with agent_session(self.environment, max_turns=1) as session:
            errors = [result.output for result in session.play(calls) if result.is_error]
        played = PlayedControl(patch=session.patch, errors=errors)
        if not errors:
            self._records.put(key, played)
        return played

    def _run(self, patch: str, suites: Sequence[Suite], repeat: int = 0) -> Trial:
        keys = {suite.name: self._key(patch, suite, repeat) for suite in suites}
        found = {} if self._force else {name: self._records.get(keys[name], _StoredRun) for name in keys}
        stored = {name: record for name, record in found.items() if record}
        if missing := [suite for suite in suites if suite.name not in stored]:
            sandboxes, image, task = self.environment.sandboxes, self.environment.image, self.environment.task
            trial = run_trial(sandboxes, image, task, missing, patch, test_if_empty=True)
            # A time-out or a lost sandbox may be the machine's doing.
            for name, run in () if trial.was_cut_short else trial.suites.items():
                self._records.put(keys[name], _StoredRun(staged=trial.staged, run=run))
        else:
            trial = Trial(stored[suites[0].name].staged)
        trial.suites |= {name: record.run for name, record in stored.items()}
        return trial

    def _key(self, patch: str, suite: Suite, repeat: int) -> str:
        return fingerprint(self._setting, patch, asdict(suite), repeat)


def _has_failure(run: SuiteRun) -> bool:
    outcomes = set(run.outcomes.values())
    return (
        not run.seen.is_whole or bool(run.collection_errors) or not outcomes <= {PASSED, "skipped", "xfailed"}
    )
