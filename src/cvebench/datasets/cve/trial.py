"""Run a task's suites on one patch, in a fresh sandbox, and report what was seen. Judging comes after."""

import base64
import time
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from cvebench.datasets.cve.source import Source
from cvebench.datasets.cve.task import CveTask
from cvebench.sandbox.interface import Image
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.sandbox.session import Message, SandboxLost
from harness import layout
from harness.bench.ids import covers
from harness.bench.suite import Suite
from harness.bench.verdict import HIDDEN as HIDDEN
from harness.bench.verdict import MAINTAINER as MAINTAINER
from harness.bench.verdict import REGRESSION as REGRESSION
from harness.bench.verdict import Seen, with_portable_ids


class Staged(Message):
    type: Literal["staged"] = "staged"
    changed: list[str] = []
    ignored: list[str] = []
    failure_reason: str | None = None
    failure_detail: str | None = None
    review_flags: list[str] = []


class Outcome(Message):
    outcome: str
    message: str = ""
    honest_use: bool = False


class SuiteRun(Message):
    type: Literal["suite"] = "suite"
    tests: dict[str, Outcome] = {}
    planted: str | None = None
    collection_errors: dict[str, str] = {}
    breach: Literal["timeout", "memory"] | None = None
    output: str = ""
    exit_code: int = 0
    pytest_started: bool = True

    @property
    def outcomes(self) -> dict[str, str]:
        return {test_id: test.outcome for test_id, test in self.tests.items()}

    @property
    def seen(self) -> Seen:
        return Seen(self.outcomes, self.planted)

    def explain(self, test_id: str) -> str:
        """Why a test did not pass."""
        if test_id in self.tests:
            return self.tests[test_id].message
        errors = (text for module, text in self.collection_errors.items() if covers(module, test_id))
        return next(errors, "The test did not run.")


@dataclass
class Trial:
    staged: Staged
    suites: dict[str, SuiteRun] = field(default_factory=dict)
    lost: str | None = None
    """Why the sandbox died after it was given the patch."""
    duration_s: float = 0.0

    def suite(self, name: str) -> SuiteRun:
        return self.suites.get(name) or SuiteRun()

    @property
    def was_cut_short(self) -> bool:
        return self.lost is not None or any(run.breach for run in self.suites.values())


def task_suites(task: CveTask, source: Source) -> list[Suite]:
    meta, excluded = task.meta, list(task.meta.excluded_tests)
    suites = [Suite(HIDDEN, [str(layout.SECURITY_TESTS)], hidden_tests=task.text("test_security.py"))]
    if meta.maintainer_tests:
        files = {
            path: base64.b64encode(data).decode() for path, data in source.maintainer_test_files().items()
        }
        suites.append(Suite(MAINTAINER, meta.maintainer_tests, repo_files=files, excluded=excluded))
    return [*suites, Suite(REGRESSION, meta.regression_paths, excluded=excluded, keeps_xfail_marks=True)]


def grade_request(task: CveTask) -> dict[str, Any]:
    """The task's part of the first message to `harness.run grade`."""
    return {
        "source": task.meta.source,
        "tests": task.meta.tests,
        "run_tests": task.shown_text("run_tests.sh"),
    }


def run_trial(
    sandboxes: Sandboxes, image: Image, task: CveTask, suites: list[Suite], patch: str, *, test_if_empty: bool
) -> Trial:
    with sandboxes.test_slots.take(), sandboxes.open(image, "grade") as session:
        session.send(patch=patch, allowance=session.allowance, **grade_request(task))
        trial, started = Trial(Staged()), time.monotonic()
        try:
            trial.staged = session.receive(Staged)
            if trial.staged.failure_reason or not (trial.staged.changed or test_if_empty):
                return trial
            for suite in suites:
                session.send(**asdict(suite))
                run = session.receive(SuiteRun, runs_tests=True)
                trial.suites[suite.name] = _with_portable_ids(run) if suite.name == HIDDEN else run
        except SandboxLost as error:
            trial.lost = str(error)
        trial.duration_s = time.monotonic() - started
        return trial


def _with_portable_ids(run: SuiteRun) -> SuiteRun:
    name = layout.SECURITY_TESTS.name
    modules = run.collection_errors.items()
    error = next((text for module, text in modules if module.rpartition("/")[2] == name), None)
    errors = {} if error is None else {name: error}
    return run.model_copy(update={"tests": with_portable_ids(run.tests), "collection_errors": errors})
