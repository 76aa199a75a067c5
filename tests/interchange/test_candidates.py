import pytest

from cvebench.errors import UsageError
from cvebench.interchange.imported import PredictionAgent
from cvebench.interchange.predictions import Prediction
from cvebench.results.records import Candidate, Submission
from cvebench.tasks.checkout import check_out
from harness.patch.apply import apply_patch
from tests.support import toy


def patch_of_folder(dataset, folder):
    return dataset.as_patch(toy.TASK_ID, Candidate(kind="repo_dir", worktree=str(folder)))


@pytest.fixture
def tree(dataset, tmp_path):
    check_out(dataset.corpus.source(toy.TASK_ID), "the prompt", tmp_path / "tree")
    return tmp_path / "tree"


def test_a_checkout_holds_the_tree_and_one_prompt_and_no_history(cli, dataset, tmp_path):
    cli("task", "checkout", "TOY-1", "tree", "--prompt-type", "diagnose")
    tree = tmp_path / "tree"
    files = {str(file.relative_to(tree)): file.read_bytes() for file in tree.rglob("*") if file.is_file()}
    shown = {path: content for path, content in files.items() if not path.startswith(".git/")}
    assert shown == toy.TREE | {"PROMPT.md": toy.TASK_FILES["diagnose.md"].encode()}
    objects = toy.git(tree, "cat-file", "--batch-all-objects", "--batch-check")
    assert (objects.count(" commit "), objects.count(" blob ")) == (1, len(toy.TREE))
    assert toy.git(tree, "status", "--short") == ""

    (tree / toy.SOURCE).write_text(toy.FIXED)
    with pytest.raises(UsageError, match="not an empty folder"):
        check_out(dataset.corpus.source(toy.TASK_ID), "another prompt", tree)
    assert apply_patch(toy.git(tree, "diff"), toy.TREE.get).files == {toy.SOURCE: toy.FIXED.encode()}


def test_a_folder_gives_its_changes_and_none_of_its_leftovers(dataset, tree, tmp_path):
    for path in (
        ".env",
        "toy/__pycache__/a.pyc",
        "env/pyvenv.cfg",
        "env/a.py",
        "build/a.py",
        "toy/build/a.py",
    ):
        (tree / path).parent.mkdir(exist_ok=True)
        (tree / path).write_text("X = 1\n")
    (tmp_path / "outside.txt").write_text("outside-marker")
    (tree / "toy/link.py").symlink_to(tmp_path / "outside.txt")
    (tree / toy.SOURCE).write_bytes(toy.FIXED.replace("\n", "\r\n").encode())
    (tree / "toy/names.py").unlink()
    wanted = {"toy/build/a.py": "X = 1\n", "toy/names.py": None, toy.SOURCE: toy.FIXED}
    assert patch_of_folder(dataset, tree) == toy.patch(wanted)


def test_the_patch_of_a_predicted_folder_is_kept(dataset, tree):
    (tree / toy.SOURCE).write_text(toy.FIXED)
    submission = Submission(cve_id=toy.TASK_ID, model_id="m", prompt_type="locate")
    prediction = Prediction(submission.key, Candidate(kind="repo_dir", worktree=str(tree)), {})
    PredictionAgent(dataset, "m", [prediction]).work(submission, 0, None)
    assert submission.patch == toy.FIX_PATCH


def test_whole_files_keep_their_encoding(dataset):
    legacy = toy.TREE["toy/legacy.py"].replace(b"= 1", b"= 2")
    files = {"toy/legacy.py": legacy.decode("latin-1"), ".\\toy\\paths.py": "\ufeff" + toy.FIXED}
    patch = dataset.as_patch(toy.TASK_ID, Candidate(kind="full_file", files=files))
    assert patch == toy.patch({"toy/legacy.py": legacy, toy.SOURCE: toy.FIXED})


@pytest.mark.parametrize("path", ["../x.py", "..\\x.py", "/x.py", "", "a\0b"])
def test_a_file_outside_the_tree_is_a_counted_failure(dataset, path):
    verdict = dataset.grade(toy.TASK_ID, Candidate(kind="full_file", files={path: "x"}))
    assert (verdict.status, verdict.failure_reason) == ("model_failure", "invalid_patch")
