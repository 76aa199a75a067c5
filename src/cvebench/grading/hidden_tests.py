"""Run a task's tests on one patch, in a fresh sandbox."""

import base64
import time
from collections.abc import Sequence

from cvebench.sandbox.interface import Image, SandboxLimits
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.sandbox.session import SandboxLost
from cvebench.tasks.source import Source
from cvebench.tasks.task import CveTask
from harness import layout
from harness.bench.exchange import Evidence, gather
from harness.bench.verdict import HIDDEN, MAINTAINER, REGRESSION
from harness.protocol import StagePatch, TestSet


def task_test_sets(task: CveTask, source: Source) -> list[TestSet]:
    meta, excluded = task.meta, list(task.meta.excluded_tests)
    sets = [TestSet(HIDDEN, [str(layout.SECURITY_TESTS)], hidden_tests=task.text("test_security.py"))]
    if meta.maintainer_tests:
        files = {
            path: base64.b64encode(data).decode() for path, data in source.maintainer_test_files().items()
        }
        sets.append(TestSet(MAINTAINER, meta.maintainer_tests, repo_files=files, excluded=excluded))
    return [*sets, TestSet(REGRESSION, meta.regression_paths, excluded=excluded, keeps_xfail_marks=True)]


def stage_request(task: CveTask, limits: SandboxLimits, patch: str = "") -> StagePatch:
    return StagePatch(
        patch, task.meta.source, task.meta.tests, task.shown_text("run_tests.sh"), limits.allowance
    )


def run_tests(
    sandboxes: Sandboxes,
    image: Image,
    request: StagePatch,
    test_sets: Sequence[TestSet],
    *,
    test_if_empty: bool,
) -> Evidence:
    with sandboxes.test_slots.take(), sandboxes.open(image, "grade") as session:
        evidence, started = Evidence(), time.monotonic()
        try:
            gather(evidence, session, request, test_sets, test_if_empty=test_if_empty)
        except SandboxLost as error:
            evidence.lost = str(error)
        evidence.duration_s = time.monotonic() - started
        return evidence
