"""Near misses of the reference fix: each hunk left out, and each thing that it adds weakened."""

import ast
import difflib
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from cvebench.files import fingerprint
from cvebench.tasks.source import Source
from cvebench.validation.weakenings import Weakener
from harness.patch.make import CONTEXT_LINES, diff_file
from harness.text import TextFile, is_binary

_SHOWN_CHARS = 70
_ID_CHARS = 6
_Opcode = tuple[str, int, int, int, int]


@dataclass(frozen=True)
class Mutant:
    id: str
    """It follows from the code and not from a line number, so an edit elsewhere keeps it."""
    description: str
    patch: str


@dataclass(frozen=True)
class _Change:
    kind: str
    identity: object
    description: str
    content: bytes | None


def mutants_of(source: Source) -> Iterator[Mutant]:
    sides = {path: source.reference_sides(path) for path in source.fix_files}
    diffs = {path: diff_file(path, *sides[path]) for path in sides}
    for path, (old, new) in sides.items():
        occurrences: Counter[str] = Counter()
        seen = {new}
        for change in _changes(path, old, new):
            key = fingerprint(change.kind, change.identity)
            occurrences[key] += 1
            if change.content not in seen:
                seen.add(change.content)
                patch = "".join((diffs | {path: diff_file(path, old, change.content)}).values())
                mark = fingerprint(key, occurrences[key])[:_ID_CHARS]
                yield Mutant(f"{path}:{change.kind}:{mark}", change.description, patch)


def _changes(path: str, old: bytes | None, new: bytes | None) -> Iterator[_Change]:
    before, after = ((side or b"").splitlines(keepends=True) for side in (old, new))
    is_edit = old is not None and new is not None and not is_binary(old + new)
    groups = list(difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(CONTEXT_LINES))
    tree = _parse(new) if path.endswith(".py") else None
    if is_edit:
        yield from _without_each_hunk(before, after, groups, _behaviour(new) if tree else None)
    else:
        yield _Change("hunk", None, "the whole change to this file is left out", old)
    if new and tree:
        edits = [opcode for group in groups for opcode in group if opcode[0] != "equal"]
        yield from _weakened(new, tree, _parse(old), edits)


def _without_each_hunk(
    before: list[bytes], after: list[bytes], groups: list[list[_Opcode]], behaviour: str | None
) -> Iterator[_Change]:
    for group in groups:
        edits = [opcode for opcode in group if opcode[0] != "equal"]
        old, new = slice(edits[0][1], edits[-1][2]), slice(edits[0][3], edits[-1][4])
        content = b"".join([*after[: new.start], *before[old], *after[new.stop :]])
        # Code that no longer parses, or differs only in its comments, says nothing about the tests.
        if behaviour is None or _behaviour(content) not in (None, behaviour):
            description = f"the hunk at line {new.start + 1} is left out"
            yield _Change("hunk", (before[old], after[new]), description, content)


def _weakened(
    code: bytes, tree: ast.Module, old_tree: ast.Module | None, edits: list[_Opcode]
) -> Iterator[_Change]:
    added = {line + 1 for *_, start, stop in edits for line in range(start, stop)}
    removed = {line + 1 for _, start, stop, *_ in edits for line in range(start, stop)}
    old_nodes = ast.walk(old_tree) if old_tree else ()
    moved = {ast.dump(node) for node in old_nodes if getattr(node, "lineno", 0) in removed}
    file = TextFile(code)
    # The parser counts columns in bytes of UTF-8.
    lines = [f"{line}\n".encode() for line in file.lines()]
    starts, text = [0, *accumulate(map(len, lines))], b"".join(lines)
    for weakening in Weakener(tree).weakenings():
        node = weakening.node
        first, last = node.lineno, node.end_lineno or node.lineno
        if added.isdisjoint(range(first, last + 1)) or ast.dump(node) in moved:
            continue
        start, stop = starts[first - 1] + node.col_offset, starts[last - 1] + (node.end_col_offset or 0)
        new_text = weakening.text if isinstance(node, ast.stmt) else f"({weakening.text})"
        changed = text[starts[first - 1] : start].decode() + new_text + text[stop : starts[last] - 1].decode()
        mutated = TextFile(code)
        mutated.replace(first - 1, last, changed.split("\n"))
        was = text[start:stop].decode()
        yield _Change(
            weakening.kind,
            (was.split(), lines[first - 1].split(), weakening.variant),
            f"at line {first}, `{_short(was)}` becomes `{_short(weakening.text)}`",
            mutated.to_bytes(),
        )


def _parse(code: bytes | None) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code or b"")
    except (SyntaxError, ValueError):
        return None


def _behaviour(code: bytes | None) -> str | None:
    """The code without its layout, comments and docstrings."""
    if (tree := _parse(code)) is None:
        return None
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                one for one in body if not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant))
            ]
    return ast.dump(tree)


def _short(code: str) -> str:
    text = " ".join(code.split())
    return (
        text if len(text) <= _SHOWN_CHARS else f"{text[: _SHOWN_CHARS // 2]} ... {text[-_SHOWN_CHARS // 2 :]}"
    )
