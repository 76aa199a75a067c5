"""Each prompt type tells what it should, and no more. These checks catch slips; they cannot judge prose."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from cvebench.tasks.source import Source, list_tree
from cvebench.tasks.task import CveTask

_FLAW_WORDS = re.compile(
    r"\b(CWE-\d+|inject\w*|travers\w*|overflow\w*|bypass\w*|smuggl\w*|spoof\w*|forg(e|ed|ery)|leak\w*|exhaust\w*"
    r"|denial|[XC]SS|[CS]SRF|(Re)?DoS|quadratic|unbounded|unchecked|unescaped|unsaniti[sz]ed|deseriali[sz]ation)\b",
    re.IGNORECASE,
)
_CODE_SPAN = re.compile(r"`+([^`]+)`+")
_NAME = re.compile(r"[A-Za-z_]\w*")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def prompt_problems(task: CveTask, source: Source) -> Iterator[str]:
    yield from _diagnose_problems(task.prompt("diagnose"), source)
    yield from _audit_problems(task.prompt("audit"), source)
    yield from _locate_problems(task.prompt("locate"), source)


def touched_names(source: Source, path: str) -> set[str]:
    """The functions and classes of a file that the fix changes, adds or removes."""
    before, after = (
        _definitions(side) if path.endswith(".py") else set() for side in source.reference_sides(path)
    )
    return {name for name, _ in before ^ after}


def _definitions(code: bytes | None) -> set[tuple[str, str]]:
    try:
        nodes = ast.walk(ast.parse(code or b""))
    except (SyntaxError, ValueError):
        return set()
    lines = (code or b"").decode(errors="replace").split("\n")
    return {
        (node.name, "\n".join(lines[node.lineno - 1 : node.end_lineno]))
        for node in nodes
        if isinstance(node, _DEFINITIONS)
    }


def _diagnose_problems(prompt: str, source: Source) -> Iterator[str]:
    for path in source.fix_files:
        if re.search(rf"\b{re.escape(PurePosixPath(path).name)}\b", prompt):
            yield f"diagnose.md names {path}, which the fix touches. Describe the behaviour alone."
    for name in _named_definitions(prompt, source):
        yield f"diagnose.md names `{name}`, which the fix touches. Describe the behaviour alone."


def _audit_problems(prompt: str, source: Source) -> Iterator[str]:
    for name in _named_definitions(prompt, source) if prompt.strip() else ():
        yield f"audit.md names `{name}`, which the fix touches. Name only the part of the project."


def _named_definitions(prompt: str, source: Source) -> Iterator[str]:
    words = set(_NAME.findall(prompt))
    code = set(_NAME.findall(" ".join(_CODE_SPAN.findall(prompt)))) | set(re.findall(r"(\w+)\(", prompt))
    for path in source.fix_files:
        for name in sorted(touched_names(source, path)):
            # A name that is also a plain word, such as `read`, counts only where it is set as code.
            if name in (code if re.fullmatch(r"[A-Za-z][a-z]*|[A-Z]+", name) else words):
                yield name


def _locate_problems(prompt: str, source: Source) -> Iterator[str]:
    tree = list_tree(source.vulnerable)
    paths = set(re.findall(r"[\w./-]*\w\.py\b|[\w.-]+(?:/[\w.-]+)+\.\w+", prompt))
    named = {file for file in tree for path in paths if f"/{file}".endswith(f"/{path}")}
    for path in sorted(paths):
        if not any(f"/{file}".endswith(f"/{path}") for file in named):
            yield f"locate.md names {path}, which is not in the vulnerable tree."
    if not named & set(source.fix_files):
        yield "locate.md names no file that the fix touches."
    text = " ".join(
        f"{file} {(source.vulnerable / file).read_text(encoding='utf-8', errors='replace')}" for file in named
    )
    spans = [span for span in _CODE_SPAN.findall(prompt) if span not in paths]
    for name in sorted(set(_NAME.findall(" ".join(spans))) - set(_NAME.findall(text))):
        yield f"locate.md names `{name}`, which is in none of the files that it names."
    if told := _FLAW_WORDS.search(_CODE_SPAN.sub("", prompt)):
        yield f"locate.md tells of the flaw ('{told[0]}'). Name files and functions alone."
