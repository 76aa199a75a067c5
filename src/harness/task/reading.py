"""The tools that look at the tree."""

import os
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.globs import search_filter
from harness.limits import FILE_BYTES, SEARCH_TIMEOUT_S, TOOL_OUTPUT_CHARS
from harness.task import ToolError
from harness.task.paths import inside, open_text
from harness.text import TextFile, is_binary
from harness.workspace import Workspace

MAX_LISTED = 300
MAX_MATCHES = 100
MAX_MATCH_CHARS = 200
MAX_LINE_CHARS = 2000
_UNLISTED = "__pycache__"


def list_files(workspace: Workspace, path: str = ".") -> str:
    folder = workspace.root / inside(workspace, path)
    if not folder.is_dir():
        raise ToolError(f"{path} is not a folder. List its parent, or use read_file for a file.")
    listed = level = _children([folder])
    while level and len(listed) + len(level := _children(level)) <= MAX_LISTED:
        listed = listed + level
    names = sorted(f"{entry.relative_to(workspace.root)}{'/' if entry.is_dir() else ''}" for entry in listed)
    if len(names) > MAX_LISTED:
        return "\n".join([*names[:MAX_LISTED], f"[{len(names) - MAX_LISTED} more; use search_in_files.]"])
    if level:
        names.append("[Deeper levels are not shown; list a folder to see them.]")
    return "\n".join(names) or "[The folder is empty.]"


def _children(entries: list[Path]) -> list[Path]:
    folders = (entry for entry in entries if entry.is_dir() and not entry.is_symlink())
    return [child for folder in folders for child in folder.iterdir() if child.name != _UNLISTED]


def read_file(workspace: Workspace, path: str, start_line: int = 1, end_line: int | None = None) -> str:
    lines = open_text(workspace, path).lines()
    if not lines:
        return "[The file is empty.]"
    last = len(lines) if end_line is None else min(end_line, len(lines))
    if not 1 <= start_line <= last:
        raise ToolError(f"{path} has lines 1 to {len(lines)}; give start_line <= end_line within them.")
    return f"[{path} has {len(lines)} lines.]\n{numbered(lines, start_line, last)}"


def numbered(lines: list[str], first: int, last: int) -> str:
    shown: list[str] = []
    room = TOOL_OUTPUT_CHARS
    for number, line in enumerate(lines[first - 1 : last], start=first):
        row = f"{number}\t{line[:MAX_LINE_CHARS]}{' [line cut]' if len(line) > MAX_LINE_CHARS else ''}"
        room -= len(row) + 1
        if room < 0:
            shown.append(f"[Output cut. Go on with read_file from start_line {number}.]")
            break
        shown.append(row)
    return "\n".join(shown)


def search_in_files(workspace: Workspace, pattern: str, glob: str = "") -> str:
    found: list[str] = []
    with _time_limit():
        try:
            expression = re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            raise ToolError(f"The pattern is not a valid regular expression: {error}.") from error
        has_file = False
        for path, lines in _text_files(workspace, glob):
            has_file = True
            hits = ((number, line) for number, line in enumerate(lines, start=1) if expression.search(line))
            found += [f"{path}:{number}:{line[:MAX_MATCH_CHARS]}" for number, line in hits]
            if len(found) > MAX_MATCHES:
                return "\n".join(
                    [*found[:MAX_MATCHES], "[More lines match; narrow the pattern or the glob.]"]
                )
    if not has_file:
        return f"[The glob {glob!r} selects no text file. Use list_files to see the names.]"
    return "\n".join(found) or "[No line matches.]"


def _text_files(workspace: Workspace, glob: str) -> Iterator[tuple[str, list[str]]]:
    try:
        is_selected = search_filter(glob)
    except re.error as error:
        raise ToolError(f"The glob is not valid: {error}.") from error
    for folder, subfolders, names in os.walk(workspace.root):
        subfolders[:] = sorted(name for name in subfolders if name != _UNLISTED)
        for file in (Path(folder, name) for name in sorted(names)):
            path = file.relative_to(workspace.root).as_posix()
            if is_selected(path) and not file.is_symlink() and file.stat().st_size <= FILE_BYTES:
                data = file.read_bytes()
                if not is_binary(data):
                    yield path, TextFile(data).lines()


@contextmanager
def _time_limit() -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise ToolError(
            f"The search took over {SEARCH_TIMEOUT_S} s. Simplify the pattern or narrow the glob."
        )

    # Processor time, so that a busy machine does not change what a model is told.
    previous = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, SEARCH_TIMEOUT_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
