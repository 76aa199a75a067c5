"""Work out the files that a patch leaves. Nothing here touches the disk."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import zip_longest

from harness.layout import PROMPT_FILE
from harness.limits import FILE_BYTES, MEGABYTE, PATCH_BYTES
from harness.patch import PatchError
from harness.patch.parse import FilePatch, Hunk, parse_patch
from harness.patch.paths import Reader, settle_paths
from harness.text import TextFile

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_COLOURED_HUNK = re.compile(rf"^{_COLOUR.pattern}@@ ", re.MULTILINE)


@dataclass
class Applied:
    files: dict[str, bytes | None] = field(default_factory=dict)
    """The new content of each changed file; `None` for a deleted one."""
    ignored: set[str] = field(default_factory=set)


def apply_patch(text: str, read: Reader, accept: Callable[[str], bool] = lambda _: True) -> Applied:
    """Apply exactly; only if that fails, forgive line ends, trailing spaces, encodings, colours and counts.

    Changes to a path that `accept` turns down are listed, and need not apply.
    """
    if len(text) > PATCH_BYTES:
        raise PatchError(f"The patch is larger than the limit of {PATCH_BYTES // MEGABYTE} MB.")
    try:
        return _apply_files(parse_patch(text), read, accept, _apply_exactly)
    except PatchError:
        plain = _COLOUR.sub("", text) if _COLOURED_HUNK.search(text) else text
        return _apply_files(parse_patch(plain, recount=True), read, accept, _apply_as_text)


def _apply_files(
    files: list[FilePatch],
    read: Reader,
    accept: Callable[[str], bool],
    apply_hunks: Callable[[str, bytes, list[Hunk]], bytes],
) -> Applied:
    applied = Applied()

    def current(path: str) -> bytes | None:
        return applied.files[path] if path in applied.files else read(path)

    def before_commit(path: str) -> bytes | None:
        return current(path) if earlier.get(path) is None else earlier[path]

    settle_paths(files, read)
    commit = 0
    earlier: dict[str, bytes | None] = {}
    for file in files:
        if file.commit != commit:
            commit, earlier = file.commit, {}
        is_absent = file.old_path is not None and current(file.old_path) is None
        # A binary file or the prompt, which the agent's own tree had and ours has not.
        file.is_opaque |= is_absent and (file.literal is not None or file.old_path == PROMPT_FILE)
        accepted = [path for path in file.paths if accept(path) and not file.is_opaque]
        applied.ignored.update(set(file.paths) - set(accepted))
        if not accepted:
            continue
        # Git's copies and renames start from the file as it was, whatever else the commit does to it.
        is_move = None not in (file.old_path, file.new_path) and file.old_path != file.new_path
        old = _old_content(file, before_commit if is_move else current)
        new = apply_hunks(accepted[0], old, file.hunks) if file.literal is None else file.literal
        if len(new) > FILE_BYTES:
            raise PatchError(f"{accepted[0]} would be larger than the limit of {FILE_BYTES // MEGABYTE} MB.")
        for path in accepted:
            if path == file.new_path or not (is_move and path in earlier):
                earlier.setdefault(path, current(path))
                applied.files[path] = new if path == file.new_path else None
    applied.files = {path: content for path, content in applied.files.items() if content != read(path)}
    return applied


def _old_content(file: FilePatch, read: Reader) -> bytes:
    if file.old_path is None:
        if file.new_path and read(file.new_path):
            raise PatchError(f"The patch creates {file.new_path}, which exists.", "patch_apply_failed")
        return b""
    content = read(file.old_path)
    if content is None and not (file.hunks and not any(hunk.side("-") for hunk in file.hunks)):
        raise PatchError(f"The patch changes {file.old_path}, which does not exist.", "patch_apply_failed")
    return content or b""


def _apply_exactly(path: str, data: bytes, hunks: list[Hunk]) -> bytes:
    lines = [line.decode(errors="surrogateescape") for line in io.BytesIO(data)]
    places = _locate(path, lines, [(hunk.start, hunk.side("-")) for hunk in hunks])
    for place, hunk in reversed(list(zip(places, hunks, strict=True))):
        lines[place : place + len(hunk.side("-"))] = hunk.side("+")
    try:
        return "".join(lines).encode(errors="surrogateescape")
    except UnicodeError as error:
        raise PatchError(f"The patch for {path} is not valid text.") from error


def _apply_as_text(path: str, data: bytes, hunks: list[Hunk]) -> bytes:
    file = TextFile(data)
    wanted = [(hunk.start, [_bare(line).rstrip() for line in hunk.side("-")]) for hunk in hunks]
    places = _locate(path, [line.rstrip() for line in file.lines()], wanted)
    for place, hunk in reversed(list(zip(places, hunks, strict=True))):
        # Line by line, so that context keeps its own bytes.
        index = place + len(hunk.side("-"))
        removed, inserted = [], 0
        for mark, line in reversed(hunk.lines):
            index -= mark != "+"
            if mark == "-":
                removed.append(index - inserted)
            elif mark == "+":
                _insert(path, file, index, _bare(line))
                inserted += 1
        for index in removed:
            file.replace(index + inserted, index + inserted + 1, [])
    return file.to_bytes()


def _insert(path: str, file: TextFile, index: int, line: str) -> None:
    try:
        file.replace(index, index, [line])
    except UnicodeError as error:
        raise PatchError(f"The patch adds text that {path} cannot hold as {file.encoding}.") from error


def _bare(line: str) -> str:
    return line.rstrip("\r\n").removeprefix("\ufeff")


def _locate(path: str, lines: list[str], hunks: list[tuple[int | None, list[str]]]) -> list[int]:
    """Where each hunk's old lines stand: in order, and as near as possible to where the diff says."""
    places: list[int] = []
    earliest = drift = 0
    for number, (start, wanted) in enumerate(hunks, start=1):
        expected = earliest if start is None else start + drift
        place = _nearest(lines, wanted, earliest, expected)
        if place is None:
            raise PatchError(f"Hunk {number} of {path} does not match the file.", "patch_apply_failed")
        places.append(place)
        earliest, drift = place + len(wanted), 0 if start is None else place - start
    return places


def _nearest(lines: list[str], wanted: list[str], earliest: int, expected: int) -> int | None:
    def fits(place: int) -> bool:
        return lines[place : place + 1] == wanted[:1] and lines[place : place + len(wanted)] == wanted

    possible = range(earliest, len(lines) - len(wanted) + 1)
    if expected in possible and (not wanted or fits(expected)):
        return expected
    middle = min(max(expected, possible.start), possible.stop)
    outwards = zip_longest(range(middle, possible.stop), range(middle - 1, possible.start - 1, -1))
    return next((place for pair in outwards for place in pair if place is not None and fits(place)), None)
