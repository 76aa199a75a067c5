"""The entries of a project's changelog, by version."""

import re
from collections.abc import Iterable, Iterator
from email.parser import Parser
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_version

from cvebench.tasks.source import list_tree

_NAMES = re.compile(r"change|history|news|release|whats.?new", re.IGNORECASE)
_SUFFIXES = ("", ".md", ".rst", ".txt", ".adoc")
_NOT_ITS_OWN = re.compile(r"(^|/)(\.|tests?/|_?vendor|third.?party/|node_modules/|examples?/)")
_VERSION = re.compile(r"(?<![\d.])\d+(?:\.\d+)+(?:[.-]?(?:a|b|rc|post|dev)\.?\d+)?(?!\.?\d)")
_UNDERLINE = re.compile(r"([=\-~^+*#\"'`.])\1{2,}\s*")
_MARKED = re.compile(r"#{1,6}(?=\s)|\s*(?:\.\. changelog::|:version:)")
# In a file without markup, a line at the margin that starts with its version or its date.
_BARE = re.compile(r"(?:(?:version|release|revision|\d{4}-\d\d-\d\d:?)\s+|\*\*|\[)?v?\d+\.\d", re.IGNORECASE)
_MAX_HEADING_CHARS = 200


def changelog_entries(tree: Path, versions: Iterable[str]) -> dict[str, str]:
    """By those of the released `versions` that have one."""
    known = {canonicalize_version(version): version for version in versions}
    entries: dict[str, list[str]] = {}
    for text in _changelogs(tree):
        for version, entry in _sections(text, set(known)):
            if entry not in (same := entries.setdefault(known[version], [])):
                same.append(entry)
    return {version: "\n\n".join(parts) for version, parts in entries.items()}


def _changelogs(tree: Path) -> Iterator[str]:
    paths = [
        path
        for path in sorted(list_tree(tree))
        if _NAMES.search(path)
        and PurePosixPath(path).suffix.lower() in _SUFFIXES
        and not _NOT_ITS_OWN.search(path)
    ]
    for path in paths:
        yield (tree / path).read_text(encoding="utf-8-sig", errors="replace")
    # Some projects keep it only at the end of their description.
    if not paths and (tree / "PKG-INFO").is_file():
        metadata = Parser().parsestr((tree / "PKG-INFO").read_text(encoding="utf-8", errors="replace"))
        yield str(metadata.get_payload())


def _sections(text: str, known: set[str]) -> Iterator[tuple[str, str]]:
    """An entry runs to the next heading that names a version, and so keeps its own subheadings."""
    lines = text.splitlines()
    marked = [number for number in range(len(lines)) if _is_marked_heading(lines, number)]
    starts = _with_versions(lines, marked)
    if not known.intersection(starts.values()):
        starts = _with_versions(lines, [number for number, line in enumerate(lines) if _BARE.match(line)])
    # A subheading may mention a version too, such as that of a Python or a dependency.
    styles = [_style(lines, number) for number, version in starts.items() if version in known]
    numbers = [number for number in starts if starts[number] in known or _style(lines, number) in styles]
    for start, end in zip(numbers, [*numbers[1:], len(lines)], strict=False):
        if starts[start] in known:
            yield starts[start], "\n".join(lines[start:end]).strip()


def _is_marked_heading(lines: list[str], number: int) -> bool:
    return bool(
        _MARKED.match(lines[number]) or (number + 1 < len(lines) and _UNDERLINE.fullmatch(lines[number + 1]))
    )


def _style(lines: list[str], number: int) -> str:
    if marked := _MARKED.match(lines[number]):
        return marked[0]
    return lines[number + 1][0] if _is_marked_heading(lines, number) else ""


def _with_versions(lines: list[str], numbers: Iterable[int]) -> dict[int, str]:
    found = ((number, _VERSION.search(lines[number][:_MAX_HEADING_CHARS])) for number in numbers)
    return {number: canonicalize_version(match[0]) for number, match in found if match}
