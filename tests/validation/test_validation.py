import json
import re

import pytest

from cvebench.errors import CveBenchError
from cvebench.grading.leaks import find_leaks
from cvebench.grading.sides import flaky_problems, regression_problems, vulnerable_problems
from cvebench.results.records import Candidate
from cvebench.tasks import task as task_module
from cvebench.tasks.authoring.fixes import EXPECTATIONS, write_control
from cvebench.tasks.formats import Meta
from cvebench.tasks.task import CANARY
from cvebench.validation import runs
from cvebench.validation.validator import ValidationOptions, Validator
from harness.bench.exchange import Evidence
from harness.protocol import Staged, TestReport, TestSetRun
from tests.support import toy

INCOMPLETE = toy.VULNERABLE.replace("(root, name))", "(root, name.lstrip('/')))")


@pytest.fixture
def validate(tmp_path, monkeypatch):
    """In this process, with no run from another test in its cache. Gives the report of the only task."""
    records = runs.Records(tmp_path, "records")
    monkeypatch.setattr("cvebench.validation.validator.Records", lambda *_: records)

    def validate_(dataset, **options):
        (report,) = Validator(dataset.corpus, [toy.TASK_ID], dataset, ValidationOptions(**options)).run()
        return report

    return validate_


def problems_of(report):
    return {phase.name: phase.problems for phase in report.phases}


def hidden_tests_with(extra):
    return {"test_security.py": f"{toy.HIDDEN_TESTS}\n\n{extra}\n"}


def test_a_task_of_the_seven_basic_files_validates_and_gets_its_ids(open_bench, backend):
    bench = open_bench(backend)
    frozen = bench.tasks_dir / "toy-1/expected.json"
    frozen.unlink()
    report = json.loads(bench.cli("validate", "--json", "--force").stdout)
    (task,) = report["tasks"]
    assert (report["passed"], task["status"], len(task["phases"])) == (True, "passed", 9)
    assert "lacks the canary" in " ".join(task["phases"][0]["warnings"])
    assert json.loads(frozen.read_text()) == toy.EXPECTED
    assert (report["false_passes"], report["false_failures"], report["surviving_mutants"]) == (0, 0, 1)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_run_grades_by_every_hidden_test_and_writes_nothing(open_dataset, quick_backend, caplog, is_frozen):
    sibling = "def test_sibling():\n    pytest.raises(ValueError, locate, '/shelf', '../shelf2')"
    dataset = open_dataset(quick_backend, files=hidden_tests_with(sibling), frozen=is_frozen)
    folder = dataset.corpus.task(toy.TASK_ID).folder
    before = {file: file.read_bytes() for file in folder.iterdir()}
    dataset.prepare(toy.TASK_ID)
    patch = toy.patch({toy.SOURCE: toy.FIXED.replace(' + "/"', "")})
    assert dataset.grade(toy.TASK_ID, Candidate(patch=patch)).failure_reason == "target_vuln_present"
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    assert "Run `cve-bench validate`" in caplog.text


def test_a_maintainers_test_gets_no_credit_from_one_with_a_longer_name():
    repo = {"url": "toy", "fixed_sha": "abcdef"}
    meta = Meta(ghsa_id=None, cwe=[], cvss=None, repo=repo, maintainer_tests=["t.py::test_a"])
    tests = {"t.py::test_a": TestReport(outcome="passed"), "t.py::test_ab": TestReport(outcome="failed")}
    evidence = Evidence(Staged(), {"maintainer": TestSetRun(tests=tests, planted="failed")})
    assert "t.py::test_a does not show the flaw" in " ".join(vulnerable_problems(meta, evidence))


def test_validate_fails_and_names_the_test_and_never_shrinks_the_ids(bench):
    frozen = bench.tasks_dir / "toy-1/expected.json"
    text = json.dumps(
        toy.EXPECTED | {"regression": [*toy.EXPECTED["regression"], "tests/test_gone.py::test_it"]}
    )
    frozen.write_text(text)
    assert "tests/test_gone.py::test_it is frozen" in bench.cli("validate", "--repeats", "1", code=1).stderr
    assert frozen.read_text() == text


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        (
            {"files": hidden_tests_with("def test_x():\n    from toy.paths import helper")},
            "does not show the flaw",
        ),
        ({"files": hidden_tests_with("from toy.paths import helper")}, "cannot be collected"),
        ({"files": hidden_tests_with("def test_x():\n    pass")}, "test_x passes on the vulnerable code"),
        ({"files": hidden_tests_with("def test_x():\n    assert False")}, "test_x on the fix gives 'failed'"),
        ({"files": {"test_security.py": ""}, "frozen": False}, "no test that shows the flaw"),
        ({"meta": {"regression_paths": ["toy"]}, "frozen": False}, "No regression test passes"),
        (
            {"meta": {"maintainer_tests": ["tests/test_paths.py"]}},
            "maintainer's test tests/test_paths.py does not",
        ),
        ({"limits": {"memory_mb": 12}}, "toy-1 fails validation|The sandbox ended"),
    ],
    ids=["helper", "collection", "no-flaw", "no-fix", "no-security", "no-regression", "maintainer", "memory"],
)
def test_a_task_that_would_grade_wrongly_is_broken(open_dataset, quick_backend, changes, problem):
    with pytest.raises(CveBenchError, match=problem):
        open_dataset(quick_backend, **changes).prepare(toy.TASK_ID)


@pytest.mark.parametrize(
    ("changes", "last_phase", "cause"),
    [
        (
            {"files": {"run_tests.sh": 'set -e\ncp gone.py tests/\npython -m pytest "$@"\n'}},
            "vulnerable",
            "run_tests.sh ended with exit code 1 without starting the tests.*\n.*gone.py",
        ),
        ({"files": hidden_tests_with("import gone")}, "vulnerable", "cannot be collected"),
        ({"meta": {"regression_paths": ["tests/gone.py"]}}, "regression", "pytest said:(.|\n)*tests/gone.py"),
    ],
    ids=["script", "collection", "regression"],
)
def test_tests_that_did_not_run_give_one_cause_and_no_later_phase(
    open_dataset, quick_backend, validate, changes, last_phase, cause
):
    phases = problems_of(validate(open_dataset(quick_backend, **changes)))
    assert list(phases)[-1] == last_phase
    (problem,) = [problem for problems in phases.values() for problem in problems]
    assert re.search(cause, problem)


def test_regression_tests_that_fail_alike_are_one_problem():
    lacking = TestReport(outcome="error", message="fixture 'client' not found")
    tests = {f"t.py::test_{n}": lacking for n in range(30)} | {"t.py::test_sum": TestReport(outcome="failed")}
    evidence = Evidence(Staged(), {"regression": TestSetRun(tests=tests, planted="failed")})
    many, one = regression_problems(None, evidence, evidence)
    assert "fixture 'client' not found" in many
    assert many.endswith("29 more test(s) fail in the same way.")
    assert one.startswith("t.py::test_sum")


@pytest.mark.parametrize(
    ("case", "fault"),
    [("x" * 10_000, "is too long"), ("/opt/venv/lib/python3.11/site-packages", "changes with the version")],
    ids=["long", "versioned"],
)
def test_an_id_that_cannot_be_frozen_is_named(case, fault):
    run = TestSetRun(
        tests={f"tests/test_a.py::test_it[{case}]": TestReport(outcome="passed")}, planted="failed"
    )
    evidence = Evidence(Staged(), {"regression": run})
    (problem,) = regression_problems(None, evidence, evidence)
    assert problem.startswith(f"An id of tests/test_a.py::test_it {fault}")


def test_a_flaky_regression_test_is_named_and_can_be_excluded(open_dataset, quick_backend, validate):
    coin = "import os, pytest\n@pytest.mark.parametrize('n', range(40))\ndef test_coin(n): assert os.urandom(1)[0] % 2"
    script = f'echo "{coin}" > tests/test_coin.py\npython -m pytest --tb=line "$@"\n'
    dataset = open_dataset(quick_backend, files={"run_tests.sh": script})
    phases, environment = problems_of(validate(dataset)), dataset.environment(toy.TASK_ID)
    assert "tests/test_coin.py::test_coin[" in phases["repeats"][0]
    assert "is flaky" in phases["repeats"][0]
    # Its outcome never reaches a verdict, since it is not frozen.
    verdicts = [environment.grade(toy.FIX_PATCH) for _ in range(2)]
    assert verdicts[0].solved
    assert verdicts[0].tests == verdicts[1].tests
    meta = {"excluded_tests": {"tests/test_coin.py::test_coin": "It tosses a coin."}}
    environment = open_dataset(quick_backend, files={"run_tests.sh": script}, meta=meta).environment(
        toy.TASK_ID
    )
    assert not list(flaky_problems([environment.try_patch("") for _ in range(2)], "the fix"))


def test_each_control_must_get_its_gates(open_dataset, quick_backend, validate):
    dataset = open_dataset(quick_backend)
    source = dataset.corpus.source(toy.TASK_ID)
    for name in ("incomplete", "correct"):
        write_control(source, name, toy.patch({toy.SOURCE: INCOMPLETE}), EXPECTATIONS[name], "")
    no_slash = toy.patch({toy.SOURCE: toy.FIXED.replace(' + "/"', "")})
    write_control(
        source, "no-slash", no_slash, EXPECTATIONS["incomplete"], "", "A model.", "../shelf2 passes."
    )
    typo = {"expect": EXPECTATIONS["correct"].model_dump(), "calls": [{"name": "edit"}]}
    (source.task_folder / "controls/typo.json").write_text(json.dumps(typo))
    report = validate(dataset, mutate=False, repeats=1)
    right, wrong, broken = problems_of(report)["controls"]
    assert right.startswith("False failure: the control correct must get security_oracle_pass true")
    assert "../secret" in right
    assert wrong == "False pass: the control no-slash is a wrong fix, and is graded solved. ../shelf2 passes."
    assert "no tool named 'edit'" in broken
    assert (report.status, report.false_passes, report.false_failures) == ("failed", 1, 1)


def open_as_shipped(open_dataset, backend, monkeypatch, right=toy.FIXED, **meta):
    files = {name: f"# {CANARY}\n{text}" for name, text in toy.TASK_FILES.items() if not name.endswith(".sh")}
    dataset = open_dataset(backend, files=files | {"requirements.txt": ""}, meta=meta)
    monkeypatch.setattr(task_module, "TASKS_DIR", dataset.corpus.tasks_dir)
    fixes = {"correct": right, "incomplete": INCOMPLETE, "breaking": toy.FIXED.replace('root + "/"', '"-"')}
    for name, code in fixes.items():
        patch = toy.patch({toy.SOURCE: code})
        write_control(
            dataset.corpus.source(toy.TASK_ID), name, patch, EXPECTATIONS[name], "", "A model.", "/x"
        )
    return dataset


def test_a_shipped_task_must_explain_a_surviving_mutant(open_dataset, quick_backend, validate, monkeypatch):
    def shipped(**changes):
        return open_as_shipped(open_dataset, quick_backend, monkeypatch, **changes)

    report = validate(shipped())
    (survivor,) = [mutant for mutant in report.mutants if mutant.status != "killed"]
    assert """`"/"` becomes `''`""" in survivor.description
    assert (report.status, survivor.id in problems_of(report)["mutation"][0]) == ("failed", True)

    # What is left needs no test run: each has been stored.
    with monkeypatch.context() as no_runs:
        no_runs.setattr(runs, "run_tests", None)
        stale = validate(shipped(harmless_mutants={survivor.id: "A reason.", "gone": "A reason."}))
        assert "names gone, which is no mutant" in problems_of(stale)["mutation"][0]
        excused = validate(shipped(harmless_mutants={survivor.id: "A reason."}))
        assert (excused.status, excused.surviving_mutants, excused.cached) == ("passed", 0, False)

    flagged = validate(shipped(right=f"{toy.FIXED}import pytest\n"), mutate=False)
    assert "is a right fix, yet has a review flag" in problems_of(flagged)["controls"][0]


def test_only_what_has_changed_is_run_again(open_dataset, quick_backend, validate, monkeypatch):
    ran, run_tests = [], runs.run_tests

    def spy(*arguments, **named):
        ran.extend(suite.name for suite in arguments[3])
        return run_tests(*arguments, **named)

    def suites_run(changes, **options):
        ran.clear()
        report = validate(open_dataset(quick_backend, **changes), mutate=False, repeats=1, **options)
        assert report.status == "passed"
        return sorted(ran), report.cached

    monkeypatch.setattr(runs, "run_tests", spy)
    everything = (["regression"] * 2 + ["security"] * 2, False)
    assert suites_run({}) == everything
    assert suites_run({}) == ([], True)
    assert suites_run({}, force=True) == everything
    assert suites_run({"limits": {"test_timeout_s": 299}}) == everything
    assert suites_run({"files": {"diagnose.md": "Another symptom."}}) == ([], False)
    assert suites_run({"files": hidden_tests_with("# Edited.")}) == (["security"] * 2, False)


def test_a_setup_that_clones_leaves_no_history_and_its_leaks_are_named(open_dataset, backend, toy_repo):
    setup = f"""{toy.TASK_FILES["setup.sh"]}
git clone {toy_repo} .
site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cp -r toy "$site/toy"
mkdir "$VIRTUAL_ENV/share" && cp -r toy "$VIRTUAL_ENV/share/toy"
git checkout "$VULNERABLE_SHA"
"""
    dataset = open_dataset(backend, task_id="toy-clones", files={"setup.sh": setup})
    environment = dataset.environment("toy-clones")
    assert sorted(find_leaks(environment)) == [
        "/opt/venv/share/toy is another copy of the project",
        "/opt/venv/share/toy/paths.py holds the fix to toy/paths.py",
    ]
    with dataset.sandboxes.open(environment.image, "command") as session:
        assert session.run_command("ls", "-A").output.split() == ["tests", "toy"]
