"""From a file's old and new bytes to a diff that `git apply` accepts."""

import base64
import hashlib
import io
import zlib
from collections.abc import Iterator

from harness.patch.edits import Edit, find_edits
from harness.text import is_binary

CONTEXT_LINES = 3
_BINARY_ROW_BYTES = 52


def diff_file(path: str, old: bytes | None, new: bytes | None) -> str:
    """`None` is a file that does not exist."""
    if old == new:
        return ""
    header = f"diff --git a/{path} b/{path}\n"
    if old is None:
        header += "new file mode 100644\n"
    elif new is None:
        header += "deleted file mode 100644\n"
    if not (_is_utf8_text(old) and _is_utf8_text(new)):
        return header + _binary_body(old, new)
    if not old and not new:
        return header
    end = "\t\n" if " " in path else "\n"
    header += "--- /dev/null\n" if old is None else f"--- a/{path}{end}"
    header += "+++ /dev/null\n" if new is None else f"+++ b/{path}{end}"
    return header + "".join(_hunks(_lines(old), _lines(new)))


def _is_utf8_text(data: bytes | None) -> bool:
    """Only such a file can stand as text in a JSON result."""
    try:
        (data or b"").decode()
    except UnicodeDecodeError:
        return False
    return not is_binary(data or b"")


def _lines(data: bytes | None) -> list[str]:
    return [line.decode() for line in io.BytesIO(data or b"")]


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    groups: list[list[Edit]] = []
    for edit in find_edits(old, new):
        if groups and edit[0] - groups[-1][-1][1] <= 2 * CONTEXT_LINES:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    for group in groups:
        yield from _hunk(old, new, group)


def _hunk(old: list[str], new: list[str], edits: list[Edit]) -> Iterator[str]:
    before = min(CONTEXT_LINES, edits[0][0])
    after = min(CONTEXT_LINES, len(old) - edits[-1][1])
    position, stop = edits[0][0] - before, edits[-1][1] + after
    yield f"@@ -{_range(position, stop)} +{_range(edits[0][2] - before, edits[-1][3] + after)} @@\n"
    for old_start, old_stop, new_start, new_stop in edits:
        yield from _marked(" ", old[position:old_start])
        yield from _marked("-", old[old_start:old_stop])
        yield from _marked("+", new[new_start:new_stop])
        position = old_stop
    yield from _marked(" ", old[position:stop])


def _range(start: int, stop: int) -> str:
    return f"{start + 1 if stop > start else start},{stop - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")


def _binary_body(old: bytes | None, new: bytes | None) -> str:
    packed = zlib.compress(new or b"")
    rows = []
    for start in range(0, len(packed), _BINARY_ROW_BYTES):
        row = packed[start : start + _BINARY_ROW_BYTES]
        length = chr(ord("A") + len(row) - 1 if len(row) <= 26 else ord("a") + len(row) - 27)
        rows.append(length + base64.b85encode(row, pad=True).decode() + "\n")
    header = f"index {_blob_id(old)}..{_blob_id(new)}\nGIT binary patch\nliteral {len(new or b'')}\n"
    return header + "".join(rows) + "\n"


def _blob_id(data: bytes | None) -> str:
    if data is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()
