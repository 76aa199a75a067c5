"""Whole files and whole folders as patches against the vulnerable tree, which is all that grading takes."""

from collections.abc import Mapping
from pathlib import Path

from cvebench.errors import InfraError, UnsupportedError
from cvebench.results.records import Candidate
from cvebench.tasks.source import Source
from harness.layout import PROMPT_FILE
from harness.patch import PatchError
from harness.patch.paths import safe_path
from harness.patch.tree import diff_saved_file, diff_trees
from harness.text import TextFile


def as_patch(source: Source, candidate: Candidate) -> str:
    """Raises `PatchError` for a path that is not in the tree, or text that no file can hold."""
    if candidate.patch is not None:
        return candidate.patch
    if candidate.files is not None:
        return _files_patch(source, candidate.files)
    if candidate.worktree is not None:
        return _folder_patch(source, Path(candidate.worktree))
    if candidate.completion is not None:
        raise UnsupportedError("The dataset cve takes no completion. Give a patch, files or a folder.")
    return ""


def _files_patch(source: Source, files: Mapping[str, str]) -> str:
    texts = {safe_path(path.replace("\\", "/")): text for path, text in files.items()}
    return "".join(_diff(source, path, _encode(path, texts[path])) for path in sorted(texts))


def _encode(path: str, text: str) -> bytes:
    """In the encoding that the text declares, as an editor would save it."""
    text = text.removeprefix("\ufeff")
    try:
        return text.encode(TextFile(text.encode()).encoding)
    except UnicodeError as error:
        raise PatchError(f"The text of {path} does not fit its encoding.") from error


def _folder_patch(source: Source, folder: Path) -> str:
    try:
        return diff_trees(source.vulnerable, folder, skip=[f"/{PROMPT_FILE}"])
    except OSError as error:
        raise InfraError(
            f"Cannot read {error.filename}: {error.strerror}. Fix that and grade again.", "parser_error"
        ) from error


def _diff(source: Source, path: str, new: bytes) -> str:
    try:
        old = source.read_vulnerable(path)
    except OSError as error:
        raise PatchError(f"The path {path[:200]!r} cannot be a file's: {error.strerror}.") from error
    return diff_saved_file(path, old, new)
