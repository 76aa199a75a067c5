import json
import tomllib

import pytest

from cvebench.errors import UsageError
from cvebench.tasks.corpus import Corpus
from tests.support import toy
from tests.support.bench import finish

LEGACY = toy.TREE["toy/legacy.py"]
OWN = {
    toy.SOURCE: toy.VULNERABLE.replace("    return ", "    return inside(root, ").replace("))\n", ")))\n")
    + "\n\nfrom toy.guard import inside\n",
    "toy/guard.py": "def inside(root, path):\n\treturn path if path.startswith(root + '/') else root + '/-' \n",
}


def give_reference(bench, files):
    (bench.folder / "own.diff").write_text(toy.patch(files))
    bench.cli("task", "reference", toy.TASK_ID, "--patch", "own.diff", "--description", "It is smaller.")


def test_the_control_and_the_export_use_a_tasks_own_reference_and_say_so(bench):
    bench.run("--model", "control:reference")
    assert bench.result()["metadata"]["reference"] == "upstream"
    give_reference(bench, OWN)
    assert "import posixpath" not in (bench.tasks_dir / "toy-1/reference.json").read_text()
    bench.run("--model", "control:reference", "--rerun-stale")
    result = bench.result()
    assert (result["solved"], result["metadata"]["reference"]) == (True, "own")
    assert result["changed_files"] == result["task"]["fix_files"] == sorted(OWN)
    bench.cli("export", "--format", "harbor", "--tasks-dir", bench.tasks_dir)
    exported = bench.folder / "export/harbor/toy-1__advisory"
    assert (exported / "solution/fix.patch").read_text() == result["patch"]
    assert tomllib.loads((exported / "task.toml").read_text())["metadata"]["reference"] == "own"


@pytest.mark.parametrize("words", [(), ("--diff",)])
def test_git_applies_what_show_prints(bench, words):
    files = OWN | {"toy/legacy.py": LEGACY.replace(b"LIMIT = 1", b"LIMIT = 2"), "toy/names.py": None}
    give_reference(bench, files)
    bench.cli("task", "checkout", toy.TASK_ID, "work")
    shown = finish(bench.start("task", "show", toy.TASK_ID, *words)).stdout
    assert ("== Reference fix: the task's own fix\nIt is smaller." in shown) == (not words)
    (bench.folder / "shown").write_text(shown)
    toy.git(bench.folder / "work", "apply", "../shown")
    for path, new in files.items():
        file = bench.folder / "work" / path
        assert (file.read_bytes() if new else None) == (new.encode() if isinstance(new, str) else new)
        assert file.exists() == bool(new)


@pytest.mark.parametrize(
    ("name", "arguments", "problem"),
    [
        ("edit_file", toy.FIX_CALL[1] | {"end_line": 99}, "has no lines 5 to 99"),
        ("edit_file", toy.FIX_CALL[1] | {"path": "../x.py"}, "must be a path inside"),
        ("create_file", {"path": toy.SOURCE, "content": ""}, "exists already"),
        ("delete_file", {"path": "toy/gone.py"}, "does not exist"),
        ("run_pytest", {}, "edit_file"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused(tmp_path, cache_dir, toy_repo, name, arguments, problem):
    reference = json.dumps({"calls": [{"name": name, "arguments": arguments}]})
    toy.write_task(tmp_path, toy_repo, files={"reference.json": reference})
    with pytest.raises(UsageError, match=f"reference.json.*{problem}"):
        Corpus(tmp_path, cache_dir).source(toy.TASK_ID).reference_patch()
