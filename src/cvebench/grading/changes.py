"""The files that a candidate changes, before and after."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.patch import PatchError
from harness.patch.apply import apply_patch
from harness.patch.make import diff_file
from harness.patch.parse import parse_patch


@dataclass(frozen=True)
class Change:
    path: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class StagedTree:
    """A candidate as the tests saw it, before any of its code had run."""

    changes: Sequence[Change]
    review_flags: Sequence[str] = ()


def read_inside(tree: Path, path: str) -> bytes | None:
    """A link is never followed: it could bring any file of the host into a prompt or a result."""
    file = tree.resolve() / path
    is_plain = Path(os.path.realpath(file)) == file and os.path.isfile(file)  # noqa: PTH113 (never raises)
    return file.read_bytes() if is_plain else None


def patch_paths(patch: str) -> set[str]:
    """Empty for a patch that we cannot read, which another program may yet apply."""
    try:
        return {path for file in parse_patch(patch, recount=True) for path in file.paths}
    except PatchError:
        return set()


def as_git_patch(changes: Iterable[Change]) -> str:
    return "".join(diff_file(change.path, change.before, change.after) for change in changes)


def patch_changes(tree: Path, patch: str) -> list[Change]:
    """Raises `PatchError`."""
    if not patch.strip():
        return []
    read = partial(read_inside, tree)
    return [Change(path, read(path), after) for path, after in sorted(apply_patch(patch, read).files.items())]
