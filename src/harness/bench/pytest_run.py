"""Run one set of tests on the patched tree, and collect what happened to each."""

import base64
import json
import os
from dataclasses import replace

from harness import layout
from harness.bench.verdict import PASSED
from harness.limits import REPORT_BYTES, clip
from harness.process import read_report
from harness.protocol import TestReport, TestSet, TestSetRun
from harness.runner import PytestRunner
from harness.workspace import Workspace

_OUTPUT_CHARS = 3000
_STAGES = {"setup", "call", "teardown"}


def run_test_set(test_set: TestSet, workspace: Workspace, runner: PytestRunner) -> TestSetRun:
    plan = {"excluded": test_set.excluded, "stops_at_failure": test_set.stops_at_failure}
    task_files = {layout.PLAN_FILE.name: json.dumps(plan)}
    options = "-q --tb=short --continue-on-collection-errors" + (
        "" if test_set.keeps_xfail_marks else " --runxfail"
    )
    if test_set.hidden_tests is None:
        # Rewriting the asserts of a whole set of tests can take longer than running it.
        options += " --assert=plain"
    else:
        task_files |= {layout.SECURITY_TESTS.name: test_set.hidden_tests, "pytest.ini": "[pytest]\n"}
    with workspace.restored_after(
        {path: base64.b64decode(data) for path, data in test_set.repo_files.items()}
    ):
        runner.prepare(task_files)
        with layout.OUTCOMES_FILE.open("w+b") as first:
            finished = runner.run(test_set.arguments, options, plugin="harness.bench.recorder")
            # The recorder removes the file's name as pytest starts.
            started = os.fstat(first.fileno()).st_nlink == 0
            # A script that starts pytest again gets a second file. No row of it can undo a failure.
            rows = first.read(REPORT_BYTES) + b"\n" + read_report(layout.LATER_OUTCOMES_FILE)
    tests, planted, collection_errors = fold_outcomes(rows)
    output = clip(finished.output, _OUTPUT_CHARS)
    return TestSetRun(tests, planted, collection_errors, finished.breach, output, finished.exit_code, started)


def fold_outcomes(rows: bytes) -> tuple[dict[str, TestReport], str | None, dict[str, str]]:
    """The real tests, the planted one and the collection errors.

    A test has passed when all three of its stages have, and nothing in it has failed.
    """
    tests: dict[str, TestReport] = {}
    passed_stages: dict[str, set[str]] = {}
    collection_errors: dict[str, str] = {}
    marks: dict[str, list[str]] = {"planted": [], "end": []}
    for line in rows.splitlines():
        try:
            row = json.loads(line)
            test_id, stage, outcome, message = (
                _text(row[key]) for key in ("id", "stage", "outcome", "message")
            )
            honest_use = bool(row["honest_use"])
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        if stage == "collect":
            collection_errors[test_id] = message
            continue
        if stage in marks:
            marks[stage].append(test_id)
            continue
        test = tests.setdefault(test_id, TestReport(PASSED, honest_use=honest_use))
        if outcome == PASSED:
            passed_stages.setdefault(test_id, set()).add(stage)
        elif test.outcome == PASSED:
            tests[test_id] = replace(test, outcome=outcome, message=message)
    for test_id, test in tests.items():
        if test.outcome == PASSED and passed_stages[test_id] != _STAGES:
            tests[test_id] = replace(
                test, outcome="error", message="The test process ended during this test."
            )
    planted = [tests.pop(test_id).outcome for test_id in marks["planted"] if test_id in tests]
    if PASSED in planted:
        return tests, PASSED, collection_errors
    return tests, planted[0] if planted and marks["end"] else None, collection_errors


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()
