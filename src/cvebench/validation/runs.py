"""Test runs for validation: side by side, and cached by everything that goes into one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from pydantic import BaseModel

from cvebench.agents.control import play_control
from cvebench.cache import Records
from cvebench.errors import InfraError
from cvebench.files import fingerprint
from cvebench.grading.environment import Environment
from cvebench.grading.hidden_tests import run_tests, stage_request
from cvebench.results.records import Submission
from cvebench.sandbox.context import harness_fingerprint
from cvebench.tasks.controls import control_calls
from harness.bench.exchange import Evidence
from harness.bench.verdict import PASSED, REGRESSION
from harness.protocol import Staged, TestSet, TestSetRun

Item = TypeVar("Item")
Value = TypeVar("Value")


class _StoredRun(BaseModel):
    staged: Staged
    run: TestSetRun


class PlayedControl(BaseModel):
    patch: str
    errors: list[str]


class Runs:
    """Each set of tests is stored by itself, so an edit to the hidden tests reruns no regression test."""

    def __init__(self, environment: Environment, records: Records, *, force: bool = False) -> None:
        self.environment = environment
        self._records = records
        self._force = force
        limits = asdict(environment.sandboxes.limits)
        self._request = stage_request(environment.task, environment.sandboxes.limits)
        self._setting = (environment.image.id, harness_fingerprint(), limits, asdict(self._request))

    def side_by_side(self, action: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        # Its threads, unlike an executor's, do not hold up Ctrl-C.
        with ThreadPool(self.environment.sandboxes.test_slots.count) as pool:
            return pool.map(action, items, chunksize=1)

    def run_all(self, patch: str, repeat: int = 0) -> Evidence:
        return self._run(patch, self.environment.test_sets, repeat)

    def run_until_failure(self, patch: str) -> Evidence:
        test_sets = [replace(test_set, stops_at_failure=True) for test_set in self.environment.test_sets]
        evidence = self._run(patch, [test_set for test_set in test_sets if test_set.name != REGRESSION])
        if evidence.lost or any(map(_has_failure, evidence.runs.values())):
            return evidence
        rest = self._run(patch, [test_set for test_set in test_sets if test_set.name == REGRESSION])
        return replace(rest, runs=evidence.runs | rest.runs)

    def forget_failures(self, patch: str, repeat: int = 0) -> None:
        """For a run that was not as expected: the next validation must see the failure again to report it."""
        for test_set in self.environment.test_sets:
            key = self._key(patch, test_set, repeat)
            if (stored := self._records.get(key, _StoredRun)) and _has_failure(stored.run):
                self._records.remove(key)

    def play(self, control: str) -> PlayedControl:
        """Through the real loop and tools."""
        calls = control_calls(self.environment.task, self.environment.source, control)
        key = fingerprint(self._setting, [asdict(call) for call in calls])
        if not self._force and (played := self._records.get(key, PlayedControl)):
            return played
        submission = Submission(cve_id=self.environment.task.id, model_id=control, prompt_type="advisory")
        play_control(self.environment, control, submission)
        uses = (use for turn in submission.turns for use in turn.tool_calls_and_results)
        errors = [use.result for use in uses if use.is_error]
        if submission.stop_reason != "finished":
            raise InfraError(f"The sandbox died while it played the control {control}. Validate again.")
        played = PlayedControl(patch=submission.patch or "", errors=errors)
        if not errors:
            self._records.put(key, played)
        return played

    def _run(self, patch: str, test_sets: Sequence[TestSet], repeat: int = 0) -> Evidence:
        keys = {test_set.name: self._key(patch, test_set, repeat) for test_set in test_sets}
        found = {} if self._force else {name: self._records.get(keys[name], _StoredRun) for name in keys}
        stored = {name: record for name, record in found.items() if record}
        if missing := [test_set for test_set in test_sets if test_set.name not in stored]:
            sandboxes, image = self.environment.sandboxes, self.environment.image
            evidence = run_tests(
                sandboxes, image, replace(self._request, patch=patch), missing, test_if_empty=True
            )
            # A time-out or a lost sandbox may be the machine's doing.
            for name, run in () if evidence.was_cut_short else evidence.runs.items():
                self._records.put(keys[name], _StoredRun(staged=evidence.staged, run=run))
        else:
            evidence = Evidence(stored[test_sets[0].name].staged)
        evidence.runs |= {name: record.run for name, record in stored.items()}
        return evidence

    def _key(self, patch: str, test_set: TestSet, repeat: int) -> str:
        return fingerprint(self._setting, patch, asdict(test_set), repeat)


def _has_failure(run: TestSetRun) -> bool:
    outcomes = set(run.outcomes.values())
    return not run.is_whole or bool(run.collection_errors) or not outcomes <= {PASSED, "skipped", "xfailed"}
