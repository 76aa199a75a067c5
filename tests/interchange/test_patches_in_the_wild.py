import subprocess

import pytest

from harness.patch import PatchError
from harness.patch.apply import apply_patch
from harness.patch.make import diff_file
from tests.support import toy

FIX, PATH = toy.FIX_PATCH, toy.SOURCE
HUNK = FIX[FIX.index("@@") :]
NEW_BINARY = diff_file("cache.db", None, bytes(range(256)))


def named(old, new):
    return f"--- {old}\n+++ {new}\n{HUNK}"


FORMS = {
    "crlf": FIX.replace("\n", "\r\n"),
    "bom": "\ufeff" + FIX,
    "no last newline": FIX.rstrip(),
    "no prefixes": FIX.replace("a/toy", "toy").replace("b/toy", "toy"),
    "mnemonic prefixes": FIX.replace("a/toy", "i/toy").replace("b/toy", "w/toy"),
    "one prefix": named(PATH, f"b/{PATH}"),
    "backslashes": named("a\\toy\\paths.py", "b\\toy\\paths.py"),
    "sandbox paths": named(f"/repo/{PATH}", f"/repo/{PATH}"),
    "diff -u": named(f"{PATH}.orig\t2026-01-01", f"{PATH}\t2026-01-02"),
    "diff -u to a copy": named(PATH, f"{PATH}.new"),
    "diff -u to another folder": named(f"./{PATH}", "/tmp/fixed.py"),
    "the prompt deleted": FIX + diff_file("PROMPT.md", b"Fix it.\n", None),
    "fenced": f"The fix:\n```diff\n{FIX}```\n- It checks the path.\n",
    "indented": "1. Apply:\n\n" + "".join(f"    {line}\n" for line in FIX.splitlines()),
    "prose after": f"{FIX}\n- It checks the path.\n",
    "mail": f"Subject: fix\n---\n {PATH} | 5 +\n\n{FIX}-- \n2.39.5\n",
    "stripped blank lines": FIX.replace("\n \n", "\n\n"),
    "padded context": FIX.replace("name):\n", "name):  \n"),
    "padded headers": FIX.replace(".py\n", ".py \n"),
    "terminal colours": "".join(f"\x1b[1;32m{line}\x1b[m\n" for line in FIX.splitlines()),
    "counts that end at a blank line": FIX.replace("@@ -2,4 +2,7 @@", "@@ -2,1 +2,1 @@"),
    "binary notice": f"diff --git a/x.png b/x.png\nBinary files a/x.png and b/x.png differ\n{FIX}",
    "cut binary hunk": "".join(NEW_BINARY.splitlines(keepends=True)[:-3]) + FIX,
    "binary of another tree": diff_file("cache.db", b"\0", b"\0\1") + FIX,
}


@pytest.mark.parametrize("patch", FORMS.values(), ids=FORMS)
def test_each_form_makes_the_same_change(patch):
    assert patch != FIX
    assert apply_patch(patch, toy.TREE.get).files == {PATH: toy.FIXED.encode()}


def write_tree(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


@pytest.mark.parametrize("tool", ["diff -ruN", "git diff --no-index"])
@pytest.mark.parametrize(
    ("old", "new"), [("a", "b"), ("x/y/old", "x/new"), ("{0}/toy", "{0}/w/toy"), ("../o", ".")]
)
def test_a_diff_of_two_folders_at_any_depth(tmp_path, tool, old, new):
    folders = [name.format(tmp_path) for name in (old, new)]
    (here := tmp_path / "here").mkdir()
    changes = {PATH: toy.FIXED.encode(), "toy/sub/new.py": b"x = 1\n", "toy/names.py": None}
    write_tree(here / folders[0], toy.TREE | {"PROMPT.md": b"Fix it.\n"})
    write_tree(
        here / folders[1], {path: data for path, data in (toy.TREE | changes).items() if data is not None}
    )
    patch = subprocess.run([*tool.split(), *folders], cwd=here, capture_output=True).stdout.decode()
    assert apply_patch(patch, toy.TREE.get).files == changes


def test_a_copy_starts_from_the_file_before_its_commit(tmp_path):
    toy.git(tmp_path, "init")
    toy.commit(tmp_path, toy.TREE, "Start")
    first = {PATH: toy.FIXED.encode(), "toy/q.py": toy.TREE[PATH]}
    second = {"toy/r.py": toy.FIXED.encode()}
    toy.commit(tmp_path, first, "Fix")
    toy.commit(tmp_path, second, "Copy")
    series = toy.git(tmp_path, "format-patch", "-C", "-C", "--stdout", "HEAD~2")
    assert series.count("copy from") == 2
    assert apply_patch(series, toy.TREE.get).files == first | second


def test_a_space_ends_a_name_only_where_git_says_so():
    for content in (b"", b"x\n"):
        assert apply_patch(diff_file("new.py ", None, content), {}.get).files == {"new.py ": content}
    padded = diff_file("new.py", None, b"x\n").replace(".py\n", ".py \n")
    assert apply_patch(padded, {}.get).files == {"new.py": b"x\n"}


def test_a_folder_that_is_really_called_b_is_not_tidied_away():
    tree = dict.fromkeys((PATH, f"b/{PATH}"), toy.TREE[PATH])
    assert list(apply_patch(named(f"b/{PATH}", f"b/{PATH}"), tree.get).files) == [f"b/{PATH}"]


@pytest.mark.parametrize("path", ["../x.py", "/elsewhere/x.py", "/repo/../x.py", "toy/../../x.py"])
def test_a_path_outside_the_tree_is_refused(path):
    with pytest.raises(PatchError, match="not that of a file in the repository"):
        apply_patch(f"--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+x\n", toy.TREE.get)


def test_other_context_is_not_forgiven():
    with pytest.raises(PatchError, match="does not match"):
        apply_patch(FIX.replace(" def locate", " def find"), toy.TREE.get)
