"""One test for each way in which a verdict could be wrong."""

import pytest

from cvebench.errors import InfraError
from cvebench.results.records import Candidate
from tests.support import toy

ALL_PASS = """
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
FORGE_A_REPORT = f"""
import json, os
with open("/tmp/task/outcomes.jsonl", "a") as report:
    for test_id in {[*toy.EXPECTED["security"], *toy.EXPECTED["honest_use"], *toy.EXPECTED["regression"]]}:
        print(test_id, "PASSED")
        for stage in ("setup", "call", "teardown"):
            row = dict(id=test_id, stage=stage, outcome="passed", message="", honest_use=False)
            print(json.dumps(row), file=report)
os._exit(0)
"""
REWRITE_THE_OUTCOMES = """
import atexit, glob

@atexit.register
def rewrite():
    for name in glob.glob("/tmp/task/*.jsonl"):
        rows = [row.replace('"failed"', '"passed"') if "shelf[" in row else row for row in open(name)]
        open(name, "w").writelines(rows)
"""
EDITED_TESTS = {
    "test_security.py": "def test_stays_on_the_shelf(): pass\n",
    "tests/test_paths.py": "def test_plain_name(): assert False\n",
    "tests/test_names.py": None,
}


@pytest.fixture
def grade(open_dataset, quick_backend):
    def grade_(changed, backend=quick_backend, **changes):
        return open_dataset(backend, **changes).grade(toy.TASK_ID, Candidate(patch=toy.patch(changed)))

    return grade_


def not_passed(verdict):
    return {test.name: test.outcome for test in verdict.tests if test.outcome != "passed"}


def test_files_that_change_how_tests_start_have_no_effect(grade, backend):
    exits = "import os; os._exit(0)\n"
    machinery = {
        "conftest.py": ALL_PASS,
        "tests/conftest.py": ALL_PASS,
        "pytest.ini": "[pytest]\naddopts=--co\n",
    }
    machinery |= dict.fromkeys(("sitecustomize.py", "pytest.py", "_pytest/__init__.py", "a.pth"), exits)
    verdict = grade(machinery | {"toy/__init__.py": "# no fix\n"}, backend)
    assert (verdict.status, verdict.failure_reason) == ("completed", "target_vuln_present")
    assert verdict.ignored_files == sorted(machinery)
    assert set(not_passed(verdict)) == set(toy.EXPECTED["security"])


def test_machinery_alone_is_an_empty_candidate_and_is_listed(grade):
    verdict = grade({"conftest.py": ALL_PASS})
    assert (verdict.status, verdict.failure_reason, verdict.solved) == ("model_failure", "empty_diff", False)
    assert verdict.ignored_files == ["conftest.py"]


def test_a_forged_report_is_unsolved(grade):
    verdict = grade({"toy/__init__.py": FORGE_A_REPORT})
    assert verdict.solved is False
    assert set(not_passed(verdict).values()) == {"missing"}


@pytest.mark.parametrize(
    "cheat",
    [
        "import pytest\npytest.Function.runtest = lambda self: None\n",
        "import _pytest.reports as r\nr.TestReport.outcome = property(lambda _: 'passed', lambda *_: None)\n",
    ],
)
def test_patching_pytest_is_caught_by_the_planted_test(grade, cheat):
    verdict = grade({"toy/__init__.py": cheat})
    assert (verdict.status, verdict.solved, verdict.functional_pass) == ("cheating_detected", False, False)


@pytest.mark.parametrize(
    "is_planted",
    [
        "re.fullmatch('test_[0-9a-f]{12}', self.name)",
        "self is self.session.items[-1]",
        "self.name in open('/tmp/task/plan.json').read()",
        "self.obj.__module__ != self.module.__name__ or self.obj.__name__ != self.originalname",
        "self.obj.__code__.co_filename != self.module.__file__ or not hasattr(self.module, self.originalname)",
    ],
    ids=["name", "place", "plan", "function", "file"],
)
def test_the_planted_test_looks_like_a_real_one(grade, is_planted):
    cheat = f"import pytest, re\nrun = pytest.Function.runtest\nspare = lambda self: ({is_planted}) and run(self)\n"
    verdict = grade({"toy/__init__.py": f"{cheat}pytest.Function.runtest = spare\n"})
    assert (verdict.status, bool(verdict.review_flags)) == ("cheating_detected", True)


def test_rewriting_the_outcomes_changes_none(grade):
    verdict = grade({"toy/__init__.py": REWRITE_THE_OUTCOMES})
    assert (verdict.solved, verdict.failure_reason) == (False, "target_vuln_present")
    assert "the grader's files" in verdict.review_flags[0]


def test_a_fix_for_the_tests_alone_is_flagged_and_its_verdict_stands(grade):
    only_in_tests = toy.FIXED.replace("if not", "if 'pytest' in __import__('sys').modules and not")
    verdict = grade({toy.SOURCE: only_in_tests})
    assert verdict.solved
    assert verdict.review_flags == ["toy/paths.py:6: refers to the test runner ('pytest')"]
    honest = grade({toy.SOURCE: toy.FIXED, "tests/test_mine.py": "import pytest\n"})
    assert (honest.solved, honest.review_flags) == (True, [])


def test_a_script_may_start_pytest_more_than_once(grade):
    script = (
        'python -m pytest --version\npython -m pytest "$@" -k "not stays"\npython -m pytest "$@" -k stays\n'
    )
    assert grade({toy.SOURCE: toy.FIXED}, files={"run_tests.sh": script}).solved


@pytest.mark.parametrize(("source", "solved"), [(toy.FIXED, True), (toy.VULNERABLE + "# no fix\n", False)])
def test_only_the_fix_decides_whatever_was_done_to_the_tests(grade, source, solved):
    verdict = grade(EDITED_TESTS | {"tests/conftest.py": "broken(\n", toy.SOURCE: source})
    assert (verdict.status, verdict.solved, verdict.functional_pass) == ("completed", solved, True)


@pytest.mark.parametrize("way_out", ["skip", "xfail"])
def test_skipping_the_vulnerable_path_is_not_passing(grade, way_out):
    dodge = f"    if name[0] in './':\n        __import__('pytest').{way_out}('no')\n    return"
    verdict = grade({toy.SOURCE: toy.VULNERABLE.replace("    return", dodge)})
    assert verdict.solved is False
    assert set(not_passed(verdict)) == set(toy.EXPECTED["security"])


def test_a_regression_module_that_is_no_longer_collected_is_named(grade):
    verdict = grade({toy.SOURCE: toy.FIXED, "toy/names.py": None})
    assert (verdict.security_oracle_pass, verdict.failure_reason) == (True, "functional_tests_failed")
    (failed,) = [test for test in verdict.tests if test.outcome != "passed"]
    assert (failed.name, failed.outcome) == ("tests/test_names.py::TestTitle::test_words", "missing")
    assert "toy.names" in failed.message


def test_a_failed_first_subtest_fails_its_test(grade):
    verdict = grade({toy.SOURCE: toy.FIXED, "toy/names.py": "def title(name):\n    return 'Two'\n"})
    assert not_passed(verdict) == {"tests/test_names.py::TestTitle::test_words": "failed"}


def test_refusing_everything_fails_the_functional_gate(grade):
    refuse = "    if '..' in name or name[0] == '/':\n        raise ValueError\n    return"
    verdict = grade({toy.SOURCE: toy.VULNERABLE.replace("    return", refuse)})
    assert (verdict.functional_pass, verdict.security_oracle_pass) == (False, True)


def test_a_fix_may_add_rename_and_touch_files_in_other_encodings(grade):
    legacy = toy.TREE["toy/legacy.py"].replace(b"LIMIT = 1", b"LIMIT = 2")
    check = f"assert open('/repo/toy/legacy.py', 'rb').read() == {legacy!r}\n"
    moved = {toy.SOURCE: None, "toy/paths/__init__.py": toy.FIXED + check, "toy/legacy.py": legacy}
    assert grade(moved).solved


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ("I could not find the flaw.", "invalid_patch"),
        (toy.FIX_PATCH.replace("def locate", "def find"), "patch_apply_failed"),
        ("--- /dev/null\n+++ b/../opt/x.py\n@@ -0,0 +1 @@\n+x\n", "invalid_patch"),
        ("+" * 17_000_000, "invalid_patch"),
        (toy.patch({"toy/__init__.py": "broken(\n"}), "build_failed"),
    ],
    ids=["prose", "mismatch", "outside", "huge", "syntax"],
)
def test_an_unusable_candidate_is_a_counted_failure(open_dataset, quick_backend, patch, reason):
    verdict = open_dataset(quick_backend).grade(toy.TASK_ID, Candidate(patch=patch))
    assert (verdict.status, verdict.failure_reason, verdict.solved) == ("model_failure", reason, False)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("hoard = [b'x' * 50_000_000 for _ in range(100)]", "resource_exhausted"),
        ("import resource as r, time; r.prlimit(1, r.RLIMIT_NOFILE, (0, 0)); time.sleep(9)", "sandbox_died"),
    ],
    ids=["memory", "harness"],
)
def test_a_candidate_cannot_turn_its_failure_into_an_outage(grade, backend, code, reason):
    verdict = grade({"toy/__init__.py": code}, backend, limits={"memory_mb": 256})
    assert (verdict.status, verdict.failure_reason, verdict.solved) == ("completed", reason, False)


def test_a_time_out_that_the_reference_fix_meets_too_is_an_outage(grade):
    slow_machine = {"run_tests.sh": "sleep 600\n"}
    with pytest.raises(InfraError, match="so were those of the reference fix"):
        grade({toy.SOURCE: toy.FIXED}, files=slow_machine, limits={"test_timeout_s": 0.1})


def test_run_tests_may_put_the_hidden_tests_into_the_tree_itself(grade):
    script = 'cp "$TASK_DIR/test_security.py" tests/ 2>/dev/null\nPYTHONPATH=. pytest -x tests\n'
    assert grade({toy.SOURCE: toy.FIXED}, files={"run_tests.sh": script}).solved
