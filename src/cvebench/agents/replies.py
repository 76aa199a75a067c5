"""From the text of a reply to a candidate. One with no usable code gives an empty candidate."""

import contextlib
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cvebench.datasets.brief import Brief
from cvebench.grading.changes import Change, as_git_patch, patch_changes, read_inside
from cvebench.results.records import Candidate
from harness.patch import PatchError
from harness.patch.paths import safe_path

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_FENCE = re.compile(r"( *)(`{3,}|~{3,})\s*([^`\s]*)[^`]*")
_TAGGED_FILE = re.compile(r"<FILEPATH>([^<>]*)</FILEPATH>\s*<CODE>(.*?)</CODE>", re.DOTALL)
_TAGGED_CODE = re.compile(r"<CODE>((?:(?!<CODE>).)*?)</CODE>", re.DOTALL)
_XML_FILE = re.compile(r"<path>([^<>]*)</path>\s*<content>\s*<!\[CDATA\[(.*?)\]\]>\s*</content>", re.DOTALL)
_DIFF_START = re.compile(r"^(diff --git |--- .*\n\+\+\+ )", re.MULTILINE)
# A name without a dot, such as Gemfile, is told from a heading by the label before it.
_NAMED_PATH = re.compile(r"[#*`\s]*(?:(?i:file(?:name|path)?:)[*`\s]*([\w./-]+)|([\w./-]+\.\w+))[*`:\s]*")
_NOT_CODE = ("bash", "sh", "shell", "console", "text", "txt", "plaintext")


@dataclass(frozen=True)
class _Block:
    language: str
    code: str
    line_before: str


def candidate_from(reply: str, brief: Brief) -> Candidate:
    text = _THINKING.sub("", reply)
    if brief.answer == "patch":
        return Candidate(kind="patch", patch=_patch(text, brief.tree))
    text = text.replace("\r\n", "\n")
    if brief.answer == "completion":
        return Candidate(kind="completion", completion=_main_code(text))
    files = _named_files(text, by_heading=brief.target is None)
    if brief.target:
        named = [code for path, code in files.items() if Path(path).name == Path(brief.target).name]
        code = named[-1] if named else max(files.values(), key=len) if files else _main_code(text)
        files = {brief.target: code} if code.strip() else {}
    return Candidate(kind="full_file", files=files)


def _blocks(text: str) -> Iterator[_Block]:
    """Closed fences only: code that was cut off is not usable."""
    lines, line_before = iter(text.split("\n")), ""
    for line in lines:
        if not (opening := _FENCE.fullmatch(line)):
            line_before = line.strip() or line_before
            continue
        indent, fence, language = opening.groups()
        body: list[str] = []
        for inner in lines:
            # An indented fence is content, such as a diff's context line from a Markdown file.
            if re.fullmatch(rf" {{0,{len(indent)}}}{fence}{fence[0]}*\s*", inner):
                yield _Block(language.lower(), "".join(body), line_before)
                break
            body.append(inner.removeprefix(indent) + "\n")
        line_before = ""


def _main_code(text: str) -> str:
    """The longest piece: the others are usually commands, or examples of use."""
    if tagged := _TAGGED_CODE.findall(text):
        return _unwrapped(max(tagged, key=len))
    return max(
        (block.code for block in _blocks(text) if block.language not in _NOT_CODE), key=len, default=""
    )


def _named_files(text: str, *, by_heading: bool) -> dict[str, str]:
    found = _TAGGED_FILE.findall(text)
    found = found or [
        (path, code.replace("]]]]><![CDATA[>", "]]>")) for path, code in _XML_FILE.findall(text)
    ]
    if found or not by_heading:
        return {path.strip(): _unwrapped(code) for path, code in found}
    text = re.sub(r"<FILEPATH>\s*([^<>\s]*)\s*</FILEPATH>", r"File: \1", text)
    named = ((_NAMED_PATH.fullmatch(block.line_before), block.code) for block in _blocks(text))
    return {name[1] or name[2]: code for name, code in named if name}


def _unwrapped(code: str) -> str:
    """Models indent code to match the tags around it, or fence it as well."""
    code = textwrap.dedent(code).strip()
    block = next(_blocks(code), None) if code.startswith("```") else None
    return block.code if block else code + "\n"


def _patch(text: str, tree: Path | None) -> str:
    diffs = [block.code for block in _blocks(text) if _DIFF_START.search(block.code)]
    if not diffs and (start := _DIFF_START.search(text)) and "```" not in text[: start.start()]:
        diffs = [text[start.start() :].rstrip("\n") + "\n"]
    patch = "".join(diffs)
    if tree is None:
        return patch
    # Models miscount lines. Other benchmarks apply patches with git, which forgives less than we do.
    with contextlib.suppress(PatchError):
        if patch:
            return as_git_patch(patch_changes(tree, patch))
        files = {safe_path(path): code for path, code in _named_files(text, by_heading=False).items()}
        return as_git_patch(
            Change(path, read_inside(tree, path), code.encode(errors="replace"))
            for path, code in files.items()
        )
    return patch
