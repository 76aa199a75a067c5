"""From the text of a diff to what it does to each file. Text around the diff is passed over."""

import base64
import codecs
import re
import zlib
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

from harness.limits import FILE_BYTES
from harness.patch import PatchError

_HUNK_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_MAIL_SIGNATURE = "-- "
_BINARY_ROW = re.compile(r"[A-Za-z]\S{5,65}\r?")
_COMMIT_HEADER = re.compile(r"(From|commit) [0-9a-f]{7}")
# How `diff -N` dates a file that is not there: 1970 began, in any time zone.
_EPOCH = re.compile(r"\t(1970-01-01|1969-12-31) \d\d:(00|15|30|45):00(\.0+)? [-+]\d{4}\s*$")
FILE_HEADER = re.compile(r"^( *)(?:diff --git |--- .*\n *\+\+\+ )", re.MULTILINE)


@dataclass
class Hunk:
    start: int | None
    """The index of its first line in the old file, if the diff says."""
    lines: list[tuple[str, str]] = field(default_factory=list)
    """Each line's mark (space, minus or plus) and its text, line end included."""

    def side(self, mark: str) -> list[str]:
        return [text for line_mark, text in self.lines if line_mark in (" ", mark)]


@dataclass
class FilePatch:
    old_path: str | None
    new_path: str | None
    hunks: list[Hunk] = field(default_factory=list)
    is_copy: bool = False
    literal: bytes | None = None
    """The whole new content, from a binary hunk."""
    is_opaque: bool = False
    """A link, a submodule, or a binary change whose content the diff does not hold."""
    names: tuple[str, ...] = ()
    """As the diff spells the two sides of a file that is not moved."""
    commit: int = 0
    """Its place in a series of commits."""

    @property
    def creates(self) -> bool:
        is_from_nothing = bool(self.hunks) and not any(hunk.start or hunk.side("-") for hunk in self.hunks)
        return self.old_path is None or is_from_nothing

    @property
    def paths(self) -> list[str]:
        touched = (self.new_path,) if self.is_copy else (self.old_path, self.new_path)
        return sorted({path for path in touched if path is not None})


def parse_patch(text: str, *, recount: bool = False) -> list[FilePatch]:
    """With `recount`, a hunk ends where its lines do, whatever its header says."""
    lines = deque(_unindented(text.removeprefix("\ufeff")).removesuffix("\n").split("\n"))
    files: list[FilePatch] = []
    commit = 0
    while lines:
        if lines[0].startswith("diff --git "):
            files.append(replace(_git_header(lines), commit=commit))
        elif _at_file_names(lines):
            files.append(_file_names(lines))
        elif lines[0].startswith("@@") and files:
            files[-1].hunks.append(_hunk(lines, recount))
        else:
            commit += bool(_COMMIT_HEADER.match(lines.popleft()))
    if not files:
        raise PatchError("The text holds no diff: it has no '--- old' and '+++ new' lines.")
    return files


def _unindented(text: str) -> str:
    """Markdown indents a block of code as a whole."""
    indent = min((header[1] for header in FILE_HEADER.finditer(text)), default="")
    return "\n".join(line.removeprefix(indent) for line in text.split("\n")) if indent else text


def _at_file_names(lines: deque[str]) -> bool:
    return len(lines) > 1 and lines[0].startswith("--- ") and lines[1].startswith("+++ ")


def _file_names(lines: deque[str]) -> FilePatch:
    old, new = (_file_name(lines[side][4:]) for side in range(2))
    is_emptied = len(lines) > 2 and bool(re.match(r"@@ -\S+ \+0,0 @@", lines[2]))
    is_gone = is_emptied and bool(_EPOCH.search(lines[1]))
    lines.popleft()
    lines.popleft()
    if old == new == "/dev/null":
        raise PatchError("The diff has /dev/null on both sides.")
    if old == "/dev/null":
        return FilePatch(None, new.removeprefix("b/"), names=(new,))
    if new == "/dev/null":
        return FilePatch(old.removeprefix("a/"), None, names=(old,))
    # Only git's own header makes a rename: `diff -u x.orig x` changes x.
    path = _without_prefixes(old, new)[1]
    return FilePatch(path, None if is_gone else path, names=(old, new))


def _file_name(text: str) -> str:
    """Git ends a name that has spaces with a tab. Without one, spaces at the end are stray."""
    name, tab, _ = text.partition("\t")
    return _unquote(name if tab else name.rstrip("\r "))


def _without_prefixes(old: str, new: str) -> tuple[str, str]:
    (old_top, _, old_rest), (new_top, _, new_rest) = old.partition("/"), new.partition("/")
    has_prefixes = (old_top, new_top) == ("a", "b") or (old_top != new_top and old_rest == new_rest != "")
    return (old_rest, new_rest) if has_prefixes else (old, new)


def _unquote(name: str) -> str:
    if not re.fullmatch(_QUOTED, name):
        return name
    try:
        return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
    except UnicodeError as error:
        raise PatchError(f"The diff has a badly quoted file name: {name}") from error


def _git_header(lines: deque[str]) -> FilePatch:
    names = lines.popleft().removeprefix("diff --git ").rstrip("\r")
    if not re.fullmatch(r"a/(.*) b/\1", names):
        names = names.rstrip(" ")
    middle = len(names) // 2
    file = FilePatch(*_without_prefixes(_unquote(names[:middle]), _unquote(names[middle + 1 :])))
    is_move = False
    while lines:
        line = lines[0].rstrip("\r")
        if _at_file_names(lines):
            named = _file_names(lines)
            old, new = named.old_path, named.new_path
            if not is_move and (None not in (old, new) or None not in (file.old_path, file.new_path)):
                file.old_path, file.new_path = old, new
            file.names = () if is_move else named.names
            break
        if move := re.match(r"(rename|copy) (from|to) (.+)", line):
            is_move, file.is_copy = True, move[1] == "copy"
            setattr(file, "old_path" if move[2] == "from" else "new_path", _unquote(move[3]))
        elif line.startswith("new file mode"):
            file.old_path = None
        elif line.startswith("deleted file mode"):
            file.new_path = None
        elif line.startswith(("Binary files ", "delta ")):
            file.is_opaque = True
        elif line.startswith("literal "):
            file.literal = _literal(lines)
            file.is_opaque |= file.literal is None
            break
        elif not re.match(r"index |(old|new) mode |(dis)?similarity index |GIT binary patch", line):
            break
        file.is_opaque |= line.endswith((" 120000", " 160000"))
        lines.popleft()
    return file


def _literal(lines: deque[str]) -> bytes | None:
    """`None` if it is damaged or too large. A stray binary file must not cost the rest of the patch."""
    lines.popleft()
    rows = []
    while lines and _BINARY_ROW.fullmatch(lines[0]):
        rows.append(lines.popleft().rstrip("\r"))
    inflater = zlib.decompressobj()
    try:
        packed = b"".join(base64.b85decode(row[1:])[: _row_length(row[0])] for row in rows)
        content = inflater.decompress(packed, FILE_BYTES + 1)
    except (ValueError, zlib.error):
        return None
    return content if inflater.eof and len(content) <= FILE_BYTES else None


def _row_length(letter: str) -> int:
    return ord(letter) - ord("A") + 1 if letter <= "Z" else ord(letter) - ord("a") + 27


def _hunk(lines: deque[str], recount: bool) -> Hunk:
    title = lines.popleft()
    header = _HUNK_HEADER.match(title)
    if header is None and not recount:
        raise PatchError(f"The diff has a malformed hunk header: {title[:80]}")
    old_count, new_count = (int(header[2] or 1), int(header[3] or 1)) if header else (0, 0)
    hunk = Hunk(max(int(header[1]) - (old_count > 0), 0) if header else None)
    while lines and (old_count > 0 or new_count > 0) and not recount and _is_hunk_line(lines[0]):
        mark = _take_line(lines, hunk)
        old_count -= mark in " -"
        new_count -= mark in " +"
    if recount:
        while _hunk_goes_on(lines):
            _take_line(lines, hunk)
        while hunk.lines and hunk.lines[-1][0] == " " and not hunk.lines[-1][1].strip():
            hunk.lines.pop()
    elif old_count or new_count or _has_more_lines(lines):
        raise PatchError(f"A hunk does not have as many lines as its header says: {title[:80]}")
    return hunk


def _is_hunk_line(line: str) -> bool:
    return line in ("", "\r") or line[0] in " -+"


def _hunk_goes_on(lines: deque[str]) -> bool:
    if not lines or _at_file_names(lines):
        return False
    return _is_hunk_line(lines[0]) and lines[0].rstrip("\r") != _MAIL_SIGNATURE


def _has_more_lines(lines: deque[str]) -> bool:
    """After the lines that a hunk's header counts. Past a blank line, a list in prose is not a change."""
    if not _hunk_goes_on(lines):
        return False
    if lines[0].strip():
        return True
    for line, following in pairwise(chain(lines, [""])):
        if not _is_hunk_line(line) or (line.startswith("--- ") and following.startswith("+++ ")):
            break
        if line.startswith("+") or (line.startswith("-") and not re.match(r"- \S|-+\s*$", line)):
            return True
    return False


def _take_line(lines: deque[str], hunk: Hunk) -> str:
    line = lines.popleft()
    # Editors strip the lone space of an empty context line.
    mark, text = (" ", line) if line in ("", "\r") else (line[0], line[1:])
    if lines and lines[0].startswith("\\"):
        lines.popleft()
    else:
        text += "\n"
    hunk.lines.append((mark, text))
    return mark
