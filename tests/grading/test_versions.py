"""A change to a step of grading must come with a decision on its version, or stale verdicts would stand."""

from pathlib import Path

import pytest

from cvebench.datasets.upstream import base
from cvebench.files import fingerprint
from cvebench.grading import oracle, scan

SOURCE = Path(__file__).parents[2] / "src"
STEPS = {
    "oracle.GRADER_VERSION": (
        oracle.GRADER_VERSION,
        "cvebench/grading/candidates.py cvebench/grading/environment.py cvebench/grading/flaws.py "
        "cvebench/grading/hidden_tests.py cvebench/grading/oracle.py harness/bench/exchange.py harness/bench/ids.py "
        "harness/bench/planting.py harness/bench/pytest_run.py harness/bench/recorder.py harness/bench/scope.py "
        "harness/bench/stage.py harness/bench/verdict.py harness/patch/*.py harness/globs.py harness/layout.py "
        "harness/limits.py harness/process.py harness/protocol.py harness/runner.py harness/text.py "
        "harness/workspace.py",
    ),
    "oracle.REVIEW_VERSION": (oracle.REVIEW_VERSION, "harness/bench/review.py harness/bench/literals.py"),
    "scan.SCAN_VERSION": (scan.SCAN_VERSION, "cvebench/grading/scan.py cvebench/grading/changes.py"),
    "base.GRADER_VERSION": (base.GRADER_VERSION, "cvebench/datasets/upstream/**/*.py"),
}
REVIEWED = {
    "oracle.GRADER_VERSION": (3, "b824b62788745665"),
    "oracle.REVIEW_VERSION": (1, "d6702a446500d94e"),
    "scan.SCAN_VERSION": (1, "e19891f0f77ac639"),
    "base.GRADER_VERSION": (1, "37cac4d6af7bd68b"),
}


def code_of(patterns):
    """Without comments and blank lines."""
    files = [sorted(SOURCE.glob(pattern)) for pattern in patterns.split()]
    assert all(files), "A file of this step has moved. Name it anew in STEPS."
    lines = (
        line for group in files for file in group for line in file.read_text(encoding="utf-8").splitlines()
    )
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


@pytest.mark.parametrize("name", STEPS)
def test_a_changed_step_has_had_its_version_considered(name):
    version, patterns = STEPS[name]
    now = (version, fingerprint(code_of(patterns)))
    assert REVIEWED[name] == now, (
        f"This step's code has changed. If that could alter any stored result, raise {name}. "
        "Then put its version and hash in REVIEWED."
    )
