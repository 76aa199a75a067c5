import json

import pytest

from cvebench.grading.flaws import flaw_problems
from cvebench.results.records import Candidate
from cvebench.tasks.corpus import Corpus
from cvebench.validation.lint import lint
from tests.support import toy

FLAWS = {
    "dot-dot": ["test_stays_on_the_shelf[../secret]"],
    "absolute": ["test_security.py::test_stays_on_the_shelf[/etc/secret]"],
}
HALF = toy.VULNERABLE.replace("(root, name))", "(root, name.lstrip('/')))")
AUDIT = {"audit.md": "audit-marker: two path traversals, in the handling of names.\n"}


def test_only_a_patch_that_keeps_the_project_working_closes_flaws(open_dataset, quick_backend):
    dataset = open_dataset(quick_backend, meta={"flaws": FLAWS})
    dataset.prepare(toy.TASK_ID)
    patches = [{toy.SOURCE: HALF}, {toy.SOURCE: toy.FIXED}, {toy.SOURCE: toy.FIXED, "toy/names.py": ""}, {}]
    verdicts = [dataset.grade(toy.TASK_ID, Candidate(patch=toy.patch(files))) for files in patches]
    assert verdicts[0].flaws == {"dot-dot": False, "absolute": True}
    shares = [(verdict.solved, verdict.flaws_closed_share) for verdict in verdicts]
    assert shares == [(False, 0.5), (True, 1), (False, 0), (False, 0)]


def test_flaws_must_take_in_every_security_test_by_its_whole_name():
    tests = ["test_security.py::test_a[1]", "test_security.py::test_ab", "test_security.py::TestC::test_d"]
    unknown, left_out = flaw_problems({"a": ["test_a"], "c": ["TestC", "test_gone"]}, tests)
    assert "names test_gone" in unknown
    assert left_out.startswith("test_security.py::test_ab belongs to no flaw")
    assert list(flaw_problems({}, tests)) == []


@pytest.mark.parametrize(
    ("flaws", "files", "problem"),
    [
        (3, AUDIT, "4 or more flaws"),
        (4, {}, "needs audit.md"),
        (4, {"audit.md": "Four flaws in `locate`."}, "audit.md names `locate`"),
        (4, {"audit.md": "CVE-2000-0001 and three more."}, "audit.md names CVE-2000-0001"),
    ],
)
def test_lint_of_a_sweep(tmp_path, toy_repo, cache_dir, flaws, files, problem):
    meta = {"sweep": True, "flaws": {f"flaw-{number}": ["test_it"] for number in range(flaws)}}
    toy.write_task(tmp_path, toy_repo, files=files, meta=meta)
    corpus = Corpus(tmp_path, cache_dir)
    (found,) = lint(corpus.task(toy.TASK_ID), corpus.source(toy.TASK_ID)).problems
    assert problem in found


def test_audit_is_run_only_when_asked_and_only_where_a_task_has_it(bench, toy_repo):
    assert (
        "None of these tasks"
        in bench.cli("run", "--model", "control:noop", "--prompt-type", "audit", code=2).stderr
    )
    toy.write_task(bench.tasks_dir, toy_repo, files=AUDIT, meta={"flaws": FLAWS})
    toy.write_task(bench.tasks_dir, toy_repo, "toy-2")
    plan = bench.cli("run", "--model", "control:noop", "--dry-run").stderr
    assert next(line for line in plan.splitlines() if "control:noop" in line).split()[1] == "6"
    done = bench.cli("run", "--model", "control:reference", "--prompt-type", "audit")
    assert "audit-marker" in bench.result()["prompt"]
    assert "Flaws closed" in done.stdout
    line = {"task_id": "toy-2", "model": "m", "kind": "patch", "patch": "", "prompt_type": "audit"}
    (bench.folder / "p.jsonl").write_text(json.dumps(line))
    assert "toy-2 has no audit prompt" in bench.cli("eval", "--predictions", "p.jsonl", code=2).stderr
