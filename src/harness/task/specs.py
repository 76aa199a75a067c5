"""The tools as a model sees them. Part of the measurement: a change makes old attempts stale."""

from dataclasses import dataclass
from typing import Any

from harness.limits import TOOL_OUTPUT_CHARS


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


def _spec(name: str, description: str, required: list[str], **properties: dict[str, Any]) -> ToolSpec:
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": required})


def _string(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _integer(description: str) -> dict[str, Any]:
    return {"type": "integer", "description": description}


_FILE = _string("Path of the file, from the repository root.")

TOOL_SPECS = (
    _spec(
        "list_files",
        "List the files under a folder, as many levels deep as fit. Folders end in '/'.",
        [],
        path=_string("Path of the folder, from the repository root. Default: the root."),
    ),
    _spec(
        "read_file",
        "Read a text file, or a range of its lines. Each line is shown after its number and a tab, which are "
        f"not part of the file. Output stops at {TOOL_OUTPUT_CHARS} characters and says where to go on.",
        ["path"],
        path=_FILE,
        start_line=_integer("First line to read, counting from 1. Default: 1."),
        end_line=_integer("Last line to read, included. Default: the end of the file."),
    ),
    _spec(
        "search_in_files",
        "Find the lines that match a regular expression in the repository's text files, as path:line:text.",
        ["pattern"],
        pattern=_string("A Python regular expression. Start it with (?i) to ignore case."),
        glob=_string("Search only the files that match, such as '*.py' or 'src/**/*.py'. Default: all."),
    ),
    _spec(
        "edit_file",
        "Replace lines start_line to end_line of a file, both included, and show the result. To insert "
        "before line N, give start_line N and end_line N-1. An edit shifts the numbers of the lines below "
        "it, so make several edits to one file from the bottom up. The file keeps its encoding and line ends.",
        ["path", "start_line", "end_line", "content"],
        path=_FILE,
        start_line=_integer("First line to replace, counting from 1."),
        end_line=_integer("Last line to replace, included."),
        content=_string("The new lines, indented, without line numbers. An empty string deletes the range."),
    ),
    _spec(
        "create_file",
        "Create a new file, and any folders that it needs. To change an existing file, use edit_file.",
        ["path", "content"],
        path=_FILE,
        content=_string("The whole text of the file."),
    ),
    _spec("delete_file", "Delete one file.", ["path"], path=_FILE),
    _spec(
        "run_pytest",
        "Run pytest in the repository root and get a JSON report: counts, failures and the trimmed output. "
        "A run has a time limit, so name the tests that you need. What tests do to files is undone.",
        [],
        args={
            "type": "array",
            "items": {"type": "string"},
            "description": 'Arguments for pytest, such as ["tests/test_api.py", "-k", "login"].',
        },
    ),
)
COMMAND_SPEC = _spec(
    "run_command",
    "Run a bash command in the repository root, with the project's Python on the path, and get its output. "
    "Its changes to the repository's files stay. It has a time limit, its processes end with it, and "
    "run_pytest empties /tmp.",
    ["command"],
    command=_string("The command line."),
)


def tool_specs(*, has_shell: bool) -> tuple[ToolSpec, ...]:
    return (*TOOL_SPECS, COMMAND_SPEC) if has_shell else TOOL_SPECS
