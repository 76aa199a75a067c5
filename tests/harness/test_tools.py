import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.bench.scope import Scope
from harness.limits import FILE_BYTES, TOOL_OUTPUT_CHARS
from harness.patch.apply import apply_patch
from harness.protocol import ToolCall
from harness.task import reading
from harness.task.toolbox import Toolbox
from harness.workspace import Workspace


def open_tools(folder, files):
    for name in ("pristine", "repo"):
        (folder / name).mkdir()
    for path, content in files.items():
        (folder / "pristine" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "pristine" / path).write_bytes(content)
    return Toolbox(Workspace(folder / "pristine", folder / "repo"), None, Scope(folder / "pristine"))


def call(tools, name, **arguments):
    return tools.run(ToolCall("1", name, arguments))


@pytest.fixture
def tools(tmp_path):
    (tmp_path / "outside.txt").write_text("outside-marker\n")
    files = {"pkg/a.py": b"one\ntwo\nthree\n", "pkg/deep/b.txt": b"Two\n", "logo.png": b"\0two"}
    toolbox = open_tools(tmp_path, files | {"old.py": b"# coding: latin-1\n"})
    (tmp_path / "repo/link").symlink_to(tmp_path)
    return toolbox


def test_reading_tools(tools):
    assert call(tools, "list_files", path="pkg").output == "pkg/a.py\npkg/deep/\npkg/deep/b.txt"
    assert call(tools, "read_file", path="pkg/a.py", start_line=2, end_line=9).output.endswith(
        "\n2\ttwo\n3\tthree"
    )
    assert call(tools, "search_in_files", pattern="(?i)two").output == "pkg/a.py:2:two\npkg/deep/b.txt:1:Two"
    assert call(tools, "search_in_files", pattern="(?i)two", glob="*.py").output == "pkg/a.py:2:two"
    assert "outside" not in call(tools, "search_in_files", pattern="marker").output


@pytest.mark.parametrize(
    "glob",
    [
        "*.{py,pyi}",
        "pkg/[a-c].py",
        "pkg/[!b].py",
        "/repo/pkg/*.py",
        "./pkg/{a,{b,c}}.py",
        "*.pyi, *.py",
        "!*.txt",
    ],
)
def test_the_usual_forms_of_a_glob(tools, glob):
    assert call(tools, "search_in_files", pattern="(?i)two", glob=glob).output == "pkg/a.py:2:two"


def test_a_glob_for_everything_and_one_for_nothing(tools):
    for glob in (".", "./", "/repo", "/", "**/*"):
        assert len(call(tools, "search_in_files", pattern="(?i)two", glob=glob).output.splitlines()) == 2
    assert "selects no text file" in call(tools, "search_in_files", pattern="two", glob="*.rs").output


def test_numbers_may_come_as_strings(tools):
    assert call(tools, "read_file", path="pkg/a.py", start_line="2", end_line=2.0).output.endswith(
        "]\n2\ttwo"
    )


def test_an_edit_says_what_will_go_wrong_with_it(tools):
    edit = {"path": "pkg/a.py", "start_line": 2, "end_line": 2}
    assert "does not parse now. Line 2" in call(tools, "edit_file", **edit, content="  two").output
    assert call(tools, "edit_file", **edit, content="two").output.endswith("three")
    assert "set aside" in call(tools, "create_file", path="pkg/issuer_test.py", content="").output


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("bash", {}, "The tools are list_files, read_file"),
        ("read_file", {"file": "a"}, "'path' is missing; there is no argument 'file'"),
        ("read_file", {"path": "pkg/a.py", "start_line": "1.5"}, "'start_line' must be an integer"),
        ("read_file", {"path": "pkg/a.py", "start_line": 7}, "has lines 1 to 3"),
        ("read_file", {"path": "pkg"}, "Use list_files"),
        ("read_file", {"path": "logo.png"}, "binary"),
        ("read_file", {"path": "a\0"}, "null"),
        ("read_file", {"path": "x" * 5000}, "too long"),
        ("run_pytest", {"args": [1]}, "must be a list of strings"),
        ("search_in_files", {"pattern": "a", "glob": "{a,b}" * 30}, "over 100 alternatives"),
        ("search_in_files", {"pattern": "("}, "not a valid regular expression"),
        ("edit_file", {"path": "pkg/a.py", "start_line": 0, "end_line": 1, "content": ""}, "To append"),
        (
            "edit_file",
            {"path": "old.py", "start_line": 2, "end_line": 1, "content": "\u20ac"},
            "Use an escape",
        ),
        ("create_file", {"path": "pkg/a.py", "content": ""}, "Use edit_file"),
        ("create_file", {"path": "pkg/a.py/b", "content": ""}, "another name"),
        ("create_file", {"path": "a\nb", "content": ""}, "cannot be a file name"),
        ("create_file", {"path": "big", "content": "x" * (FILE_BYTES + 1)}, "limit of 8 MB"),
        ("delete_file", {"path": "nothing"}, "does not exist"),
    ],
)
def test_a_wrong_call_says_what_to_do_and_changes_nothing(tools, name, arguments, advice):
    result = call(tools, name, **arguments)
    assert result.is_error
    assert advice in result.output
    assert tools.workspace.patch() == ""


@pytest.mark.parametrize("path", ["../outside.txt", "{outside}", "link/outside.txt"])
def test_no_path_leaves_the_repository(tools, tmp_path, path):
    path = path.format(outside=tmp_path / "outside.txt")
    results = [
        call(tools, "read_file", path=path),
        call(tools, "edit_file", path=path, start_line=1, end_line=1, content="x"),
        call(tools, "create_file", path=path + "2", content="x"),
        call(tools, "delete_file", path=path),
    ]
    assert all(result.is_error and "outside the repository" in result.output for result in results)
    assert [file.read_text() for file in tmp_path.glob("outside*")] == ["outside-marker\n"]


def test_a_pattern_that_never_ends_is_stopped(tools, monkeypatch):
    monkeypatch.setattr(reading, "SEARCH_TIMEOUT_S", 0.1)
    call(tools, "create_file", path="a.txt", content="a" * 60 + "!")
    assert "Simplify the pattern" in call(tools, "search_in_files", pattern="(a+)+$").output


def test_output_is_bounded_and_says_how_to_go_on(tmp_path):
    files = {f"many/{number}.txt": b"hit\n" for number in range(400)} | {
        "long.txt": b"a line of text\n" * 9000
    }
    tools = open_tools(tmp_path, files)
    read = call(tools, "read_file", path="long.txt").output
    assert len(read) < TOOL_OUTPUT_CHARS + 200
    last_shown, notice = read.splitlines()[-2:]
    assert f"from start_line {int(last_shown.split()[0]) + 1}." in notice
    assert "100 more" in call(tools, "list_files", path="many").output
    assert "More lines match" in call(tools, "search_in_files", pattern="hit").output


def test_what_tests_leave_behind_is_undone(tools):
    workspace = tools.workspace
    call(tools, "edit_file", path="pkg/a.py", start_line=1, end_line=1, content="ONE")
    with workspace.restored_after():
        (workspace.root / "pkg/a.py").write_text("ONE\nTWO\nthree\n")
        (workspace.root / "junk").mkdir(mode=0)
    assert workspace.read("pkg/a.py") == b"ONE\ntwo\nthree\n"
    assert not (workspace.root / "junk").exists()


LINES = st.lists(st.text("ab \t\f\x85é", min_size=1, max_size=4), max_size=6)
EDITS = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8), LINES), max_size=5)


@settings(max_examples=80)
@given(
    LINES,
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    st.booleans(),
    EDITS,
)
def test_edits_match_a_plain_model_of_a_file(tmp_path_factory, lines, newline, encoding, is_closed, edits):
    # Two fixed lines settle the encoding and the line end, whatever the edits do below them.
    model = [f"# coding: {encoding.removesuffix('-sig')}", "#", *lines]

    def as_bytes():
        return (newline.join(model) + (newline if closed else "")).encode(encoding)

    closed = is_closed
    original = as_bytes()
    tools = open_tools(tmp_path_factory.mktemp("edit"), {"f.py": original})
    for start, length, new in edits:
        start, stop = start + 2, start + 2 + length
        result = call(
            tools, "edit_file", path="f.py", start_line=start + 1, end_line=stop, content="\n".join(new)
        )
        assert result.is_error == (stop > len(model))
        if not result.is_error:
            closed = closed or (not new and start < stop == len(model))
            model[start:stop] = new
        assert tools.workspace.read("f.py") == as_bytes()
    if patch := tools.workspace.patch():
        assert apply_patch(patch, {"f.py": original}.get).files == {"f.py": as_bytes()}
