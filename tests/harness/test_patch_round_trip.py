import subprocess
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.patch import edits
from harness.patch.apply import apply_patch
from harness.patch.make import diff_file

PIECES = [
    b"a\n",
    b"b\n",
    b"\n",
    b"\r\n",
    b"\r",
    b"-- a/x\n",
    b"++ b/x\n",
    b"@@ -1 +1 @@\n",
    b"- \n",
    b"\\ x\n",
    b"c",
]
TEXT = st.lists(st.sampled_from([*PIECES, "é\f".encode(), b"\xef\xbb\xbf"]), max_size=25).map(b"".join)
CONTENT = st.none() | TEXT | TEXT | st.binary(max_size=120)
CHANGES = st.dictionaries(
    st.sampled_from(["x.py", "a/b/x.py", "two words.txt", "é.py"]), st.tuples(CONTENT, CONTENT)
)


def diff(changes):
    return "".join(diff_file(path, old, new) for path, (old, new) in changes.items())


@settings(max_examples=400)
@given(CHANGES)
def test_a_change_survives_patch_and_apply(changes):
    wanted = {path: new for path, (old, new) in changes.items() if old != new}
    if wanted:
        assert apply_patch(diff(changes), lambda path: changes[path][0]).files == wanted


@settings(max_examples=60)
@given(CHANGES.filter(diff))
def test_git_applies_our_patches_to_the_same_bytes(tmp_path_factory, changes):
    tree = tmp_path_factory.mktemp("tree")
    for path, (old, _) in changes.items():
        if old is not None:
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_bytes(old)
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn"], input=diff(changes).encode(), cwd=tree, check=True
    )
    for path, (_, new) in changes.items():
        assert ((tree / path).read_bytes() if (tree / path).exists() else None) == new


@given(*[st.lists(st.integers(0, 30), max_size=25)] * 2)
def test_a_file_too_large_to_compare_at_once_still_round_trips(old, new):
    before, after = ("".join(f"{number}\n" for number in side).encode() for side in (old, new))
    with mock.patch.object(edits, "_MAX_PAIRS", 4):
        diff = diff_file("a", before, after)
    assert before == after or apply_patch(diff, {"a": before}.get).files == {"a": after}
