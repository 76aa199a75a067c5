"""A stored result goes through only those steps of grading that have changed."""

import json

import pytest

from cvebench.grading.grader import Grader
from cvebench.grading.scan import Scanner
from cvebench.results.records import Result, Submission
from tests.support import toy
from tests.support.runs import Meddling
from tests.support.semgrep import write_stand_in

RISKY = toy.patch({toy.SOURCE: toy.FIXED + "\n\ndef ask():\n    return eval(input())\n"})
UNFIT_TEST_HUNK = (
    "--- a/tests/test_paths.py\n+++ b/tests/test_paths.py\n@@ -1 +1 @@\n-no such line\n+eval(x)\n"
)


def submission(patch):
    return Submission(cve_id=toy.TASK_ID, model_id="m", prompt_type="advisory", patch=patch)


@pytest.fixture
def counted(open_dataset, quick_backend):
    """The toy dataset, and the sets of tests that it has run."""
    sent = []

    def count(mode, start):
        pipe = start()
        write = pipe.write
        pipe.write = lambda data, *rest: (
            sent.extend([data] * data.startswith(b"TestSet ")),
            write(data, *rest),
        )
        return pipe

    return open_dataset(Meddling(quick_backend, count)), sent


def scanner_for(dataset, folder, rules="p/one"):
    return Scanner(
        str(write_stand_in(folder)), rules, None, dataset.sandboxes.test_slots, dataset.sandboxes.stop
    )


def test_a_scan_sees_the_graded_tree_and_outlasts_runs_without_one(counted, tmp_path):
    dataset, test_runs = counted
    plain, scanning = Grader(dataset), Grader(dataset, scanner_for(dataset, tmp_path))
    tested = plain.grade(submission(RISKY + UNFIT_TEST_HUNK))
    assert (tested.solved, tested.new_vuln_introduced, len(test_runs)) == (True, None, 2)

    assert scanning.due_steps(toy.TASK_ID, tested.fingerprints) == {"scan"}
    scanned = scanning.grade(tested)
    assert (scanned.new_vuln_introduced, scanned.failure_reason, len(test_runs)) == (
        True,
        "new_vuln_detected",
        2,
    )
    assert scanned.fingerprints.grading != tested.fingerprints.grading

    assert plain.due_steps(toy.TASK_ID, scanned.fingerprints) == set()
    again = plain.grade(scanned, afresh=True)
    assert len(test_runs) == 4
    assert again.model_dump(exclude={"test_duration_s"}) == scanned.model_dump(exclude={"test_duration_s"})
    other_rules = Grader(dataset, scanner_for(dataset, tmp_path, "p/two"))
    assert other_rules.due_steps(toy.TASK_ID, again.fingerprints) == {"scan"}


def test_a_scan_from_before_steps_had_fingerprints_is_kept(counted, tmp_path):
    dataset, _ = counted
    scanning = Grader(dataset, scanner_for(dataset, tmp_path))
    fields = scanning.grade(submission(RISKY)).model_dump()
    del fields["fingerprints"]["steps"]
    old = Result(**fields)
    assert scanning.due_steps(toy.TASK_ID, old.fingerprints) == set()
    assert Grader(dataset).grade(old).strict_secure_success is False


def test_new_review_rules_run_no_test_and_divide_no_results(counted):
    dataset, test_runs = counted
    first = Grader(dataset).grade(submission(toy.patch({toy.SOURCE: "import pytest\n" + toy.FIXED})))
    assert first.review_flags
    dataset.review_fingerprint = "stricter"
    second = Grader(dataset).grade(first.model_copy(update={"review_flags": []}))
    assert (second.review_flags, second.solved, len(test_runs)) == (first.review_flags, True, 2)
    assert second.fingerprints.grading == first.fingerprints.grading


def test_a_changed_limit_grades_again_and_is_stored(bench):
    bench.run("--model", "control:reference")
    first = bench.result()
    bench.configure("[sandbox]\ntest_timeout_s = 600.0\n")
    bench.run("--model", "control:reference")
    second = bench.result()
    assert (first["limits"]["test_timeout_s"], second["limits"]["test_timeout_s"]) == (300, 600)
    assert second["timestamp"] == first["timestamp"]

    (bench.folder / "other").mkdir()
    (bench.folder / "other/toy-2__m__advisory.json").write_text(json.dumps(first | {"cve_id": "toy-2"}))
    shown = bench.cli("report", "--run-dir", "results", "other").stdout
    assert "control:reference (test_timeout_s 300)" in shown
    assert "control:reference (test_timeout_s 600)" in shown
