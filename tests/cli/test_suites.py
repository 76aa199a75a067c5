import json
import shutil

import pytest

from cvebench.api import Benchmark
from cvebench.errors import UsageError
from cvebench.resources import TASKS_DIR
from cvebench.tasks.corpus import Corpus
from tests.support import toy


@pytest.fixture
def lab(bench, toy_repo):
    """The suite lab-1 of toy-1 and toy-2, and toy-3 in none."""
    for task_id in ("toy-2", "toy-3"):
        toy.write_task(bench.tasks_dir, toy_repo, task_id)
    bench.cli("task", "suite", "lab", "--add", "toy-1", "toy-2")
    return bench


def corpus_of(bench):
    return Corpus(bench.tasks_dir, bench.cache_dir)


def rankings(bench):
    summary = json.loads((bench.run_dir / "summary.json").read_text())
    return [(ranking["suite"], ranking["tasks"]) for ranking in summary["rankings"]]


def test_every_shipped_suite_has_the_content_that_it_lists(tmp_path):
    corpus = Corpus(TASKS_DIR, tmp_path)
    assert len(corpus.select(None, ["core"])) == 53
    assert len(corpus.select(None, ["frontier"])) == 40
    assert list(filter(None, map(corpus.suite_problem, corpus.ids))) == []


def test_selecting(lab):
    corpus = corpus_of(lab)
    assert corpus.select(None, None) == ["toy-1", "toy-2", "toy-3"]
    assert corpus.select(None, ["LAB"]) == corpus.select(None, ["lab-1"]) == ["toy-1", "toy-2"]
    assert corpus.select(None, ["lab"], limit=1) == corpus.select(["toy-1"], ["lab"]) == ["toy-1"]
    assert [task.suite for task in Benchmark(lab.tasks_dir).tasks()] == ["lab-1", "lab-1", None]
    for tasks, suite, problem in (
        (["toy-3"], "lab", "toy-3 is not in lab"),
        (None, "lab-2", "are lab-1, not lab-2"),
        (None, "core", "Unknown suite 'core'. Use: lab"),
    ):
        with pytest.raises(UsageError, match=problem):
            corpus.select(tasks, [suite])
    shutil.rmtree(lab.tasks_dir / "toy-2")
    with pytest.raises(UsageError, match="lab-1 lists toy-2"):
        corpus_of(lab).select(None, ["lab"])
    assert "lab-1 lists toy-2, which is gone" in lab.cli("validate", "--lint-only", code=1).stderr


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (("core", "--add", "toy-3"), "kept for a shipped suite"),
        (("other", "--add", "toy-1"), "only one suite"),
        (("other-1", "--add", "toy-3"), "without the version"),
        (("../other", "--add", "toy-3"), "cannot be a suite's name"),
        (("other",), "would have no task"),
    ],
)
def test_a_suite_that_would_mislead_is_not_written(lab, words, problem):
    assert problem in lab.cli("task", "suite", *words, code=2).stderr
    assert [suite.id for suite in corpus_of(lab).suites] == ["lab-1"]


def test_a_changed_task_leaves_its_suite_until_the_next_version(lab):
    (lab.tasks_dir / "toy-1/controls").mkdir()
    gates = {"functional_pass": True, "security_oracle_pass": True}
    (lab.tasks_dir / "toy-1/controls/new.json").write_text(json.dumps({"expect": gates, "calls": []}))
    assert "lab-1, of 2 task(s), is unchanged" in lab.cli("task", "suite", "lab").stderr
    (lab.tasks_dir / "toy-1/diagnose.md").write_text("Some names lead astray.\n")
    assert corpus_of(lab).suite_of("toy-1") is None
    assert "toy-1 has changed since lab-1" in lab.cli("validate", "--lint-only", code=1).stderr
    lab.cli("task", "suite", "lab")
    assert "2 of 2 tasks of lab-2; 1 task in no suite." in lab.cli("validate", "--lint-only").stdout


def test_a_suite_has_its_own_leaderboard_and_takes_failures_along_to_its_next_version(lab):
    line = {"task_id": "toy-1", "model": "m", "kind": "patch", "patch": toy.FIX_PATCH}
    (lab.folder / "p.jsonl").write_text(json.dumps(line))
    first = lab.cli("eval", "--predictions", "p.jsonl", "--suite", "lab", "--limit", "1")
    assert "1 of 2 tasks of lab-1" in first.stdout
    lab.cli("eval", "--predictions", "p.jsonl")
    assert rankings(lab) == [("lab-1", 2), (None, 1)]
    lab.cli("export", "--format", "swebench", "--suite", "lab", "--out", "out")
    assert "toy-3" not in "".join(file.read_text() for file in (lab.folder / "out").iterdir())

    lab.cli("task", "suite", "lab", "--add", "toy-3")
    assert "1 of 3" in lab.cli("regrade").stdout
    assert rankings(lab) == [("lab-2", 3)]
