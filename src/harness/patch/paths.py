"""Which file of the tree a diff means. `diff -u` names each side as its user typed it, at any depth."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence

from harness.layout import REPO
from harness.patch import PatchError
from harness.patch.parse import FilePatch

Reader = Callable[[str], bytes | None]
_MAX_DEPTH = 100


def safe_path(path: str) -> str:
    if not _is_safe(normal := posixpath.normpath(path)):
        raise PatchError(f"The path {path!r} is not that of a file in the repository.")
    return normal


def _is_safe(path: str) -> bool:
    return not posixpath.isabs(path) and path.split("/")[0] not in (".", "..") and path.isprintable()


def settle_paths(files: Sequence[FilePatch], read: Reader) -> None:
    """Files that exist show where the tree's root is in the names, and so where the new files go."""
    roots: set[str] = set()
    unplaced = []
    for file in files:
        if not file.names:
            continue
        if file.creates or (path := _existing_path(file, read)) is None:
            unplaced.append(file)
        elif path != file.old_path:
            roots |= {name.removesuffix(path) for name in file.names if name.endswith(f"/{path}")}
            _place(file, path)
    longest_first = sorted(roots, key=len, reverse=True)[:_MAX_DEPTH]
    for file in unplaced:
        paths = (
            name.removeprefix(root) for root in longest_first for name in file.names if name.startswith(root)
        )
        if path := next(paths, None):
            _place(file, path)
    for file in files:
        sides = (file.old_path, file.new_path)
        file.old_path, file.new_path = (path and safe_path(path.removeprefix(f"{REPO}/")) for path in sides)


def _existing_path(file: FilePatch, read: Reader) -> str | None:
    # The longest first, as `patch` would find with the smallest -p that works.
    endings = sorted((ending for name in reversed(file.names) for ending in _endings(name)), key=_depth)
    return next((path for path in (file.old_path, *endings) if path and _exists(path, read)), None)


def _depth(path: str) -> int:
    return -path.count("/")


def _endings(name: str) -> Iterator[str]:
    parts = re.split(r"[/\\]+", name)[-_MAX_DEPTH:]
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _exists(path: str, read: Reader) -> bool:
    return path == posixpath.normpath(path) and _is_safe(path) and read(path) is not None


def _place(file: FilePatch, path: str) -> None:
    file.old_path, file.new_path = file.old_path and path, file.new_path and path
