import json

import pytest

from cvebench.datasets.cve.authoring.fixes import EXPECTATIONS, write_control
from cvebench.datasets.cve.trial import Outcome, Staged, SuiteRun, Trial
from cvebench.datasets.cve.validation.leaks import leak_problems
from cvebench.datasets.cve.validation.phases import control_problems, validate
from cvebench.datasets.cve.validation.sides import flaky_problems, regression_problems
from cvebench.errors import CveBenchError
from tests.support import toy

INCOMPLETE = toy.VULNERABLE.replace("(root, name))", "(root, name.lstrip('/')))")


def hidden_tests_with(extra):
    return {"test_security.py": f"{toy.HIDDEN_TESTS}\n\n{extra}\n"}


def test_a_task_of_the_seven_basic_files_validates_and_gets_its_ids(open_bench, backend):
    bench = open_bench(backend)
    frozen = bench.tasks_dir / "toy-1/expected.json"
    frozen.unlink()
    report = json.loads(bench.cli("validate", "--json").stdout)
    (task,) = report["tasks"]
    assert (report["passed"], task["status"], len(task["phases"])) == (True, "passed", 8)
    assert "lacks the canary" in " ".join(task["phases"][0]["warnings"])
    assert json.loads(frozen.read_text()) == toy.EXPECTED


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
        ({"limits": {"memory_mb": 12}}, "toy-1 does not grade rightly|The sandbox ended"),
    ],
    ids=["helper", "collection", "no-flaw", "no-fix", "no-security", "no-regression", "maintainer", "memory"],
)
def test_a_task_that_would_grade_wrongly_is_broken(open_dataset, quick_backend, changes, problem):
    with pytest.raises(CveBenchError, match=problem):
        open_dataset(quick_backend, **changes).prepare(toy.TASK_ID)


@pytest.mark.parametrize(
    ("case", "fault"),
    [("x" * 10_000, "is too long"), ("/opt/venv/lib/python3.11/site-packages", "changes with the version")],
    ids=["long", "versioned"],
)
def test_an_id_that_cannot_be_frozen_is_named(case, fault):
    run = SuiteRun(tests={f"tests/test_a.py::test_it[{case}]": Outcome(outcome="passed")}, planted="failed")
    trial = Trial(Staged(), {"regression": run})
    (problem,) = regression_problems(None, trial, trial)
    assert problem.startswith(f"An id of tests/test_a.py::test_it {fault}")


def test_a_flaky_regression_test_is_named_and_can_be_excluded(open_dataset, quick_backend):
    coin = "import os, pytest\n@pytest.mark.parametrize('n', range(40))\ndef test_coin(n): assert os.urandom(1)[0] % 2"
    script = f'echo "{coin}" > tests/test_coin.py\npython -m pytest --tb=line "$@"\n'
    environment = open_dataset(quick_backend, files={"run_tests.sh": script}).environment(toy.TASK_ID)
    phases = {phase.name: phase.problems for phase in validate(environment)}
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


def test_each_control_must_get_its_gates(open_dataset, quick_backend):
    dataset = open_dataset(quick_backend)
    source = dataset.corpus.source(toy.TASK_ID)
    for name in ("incomplete", "correct"):
        write_control(source, name, toy.patch({toy.SOURCE: INCOMPLETE}), EXPECTATIONS[name], "")
    typo = {"expect": EXPECTATIONS["correct"].model_dump(), "calls": [{"name": "edit"}]}
    (source.task_folder / "controls/typo.json").write_text(json.dumps(typo))
    environment = dataset.environment(toy.TASK_ID)
    assert list(control_problems(environment, "incomplete")) == []
    (wrong,) = control_problems(environment, "correct")
    assert "must get security_oracle_pass true" in wrong
    assert "../secret" in wrong
    assert "no tool named 'edit'" in next(control_problems(environment, "typo"))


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
    assert sorted(leak_problems(environment)) == [
        "In the sandbox, /opt/venv/share/toy is another copy of the project. Have setup.sh remove it.",
        "In the sandbox, /opt/venv/share/toy/paths.py holds the fix to toy/paths.py. Have setup.sh remove it.",
    ]
    with dataset.sandboxes.open(environment.image, "command") as session:
        assert session.run_command("ls", "-A").output.split() == ["tests", "toy"]
