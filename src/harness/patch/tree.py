"""From a folder that someone has worked in to a diff against the tree that it began as."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness.globs import matches
from harness.limits import FILE_BYTES
from harness.patch.make import diff_file
from harness.text import is_binary

NEVER_CONTENT = (".git", "__pycache__")
# What work in a folder leaves behind. Hidden files may also hold keys, which no result should keep.
_LEFTOVERS = (".*", "*.pyc", "*.egg-info", "node_modules", "/build/", "/dist/", "/htmlcov/")


def diff_trees(old: Path, new: Path, skip: Sequence[str] = ()) -> str:
    return "".join(diff_saved_file(*change) for change in changed_files(old, new, skip))


def changed_files(
    old: Path, new: Path, skip: Sequence[str] = ()
) -> Iterator[tuple[str, bytes | None, bytes | None]]:
    """With both sides. No link is followed out of the tree, and leftovers that `old` does not have are passed over."""

    def is_skipped(path: str) -> bool:
        return matches(path, (*NEVER_CONTENT, *skip))

    def is_leftover(path: str) -> bool:
        if is_skipped(path) or (old / path).exists():
            return is_skipped(path)
        # By its own name, so that a new module counts in a package that the project calls `build`.
        name = path if "/" not in path else f"inner/{path.rpartition('/')[2]}"
        return (
            matches(name, _LEFTOVERS) or not path.isprintable() or (new / path).lstat().st_size > FILE_BYTES
        )

    before, after = set(walk(old, is_skipped)), set(walk(new, is_leftover))
    for path in sorted(before | after):
        was = (old / path).read_bytes() if path in before else None
        now = (new / path).read_bytes() if path in after or _is_still_there(new, path) else None
        if was != now:
            yield path, was, now


def _is_still_there(root: Path, path: str) -> bool:
    """A file that the walk passed over: it has become a link, or its folder a virtual environment."""
    target = Path(os.path.realpath(root / path))
    return target.is_relative_to(root.resolve()) and target.is_file()


def diff_saved_file(path: str, old: bytes | None, new: bytes | None) -> str:
    """An editor or git may have turned every line end of a file into CRLF. That is no change."""
    if old and new and b"\r\n" not in old and not is_binary(new):
        new = new.replace(b"\r\n", b"\n")
    return diff_file(path, old, new)


def walk(root: Path, is_skipped: Callable[[str], bool]) -> Iterator[str]:
    """The plain files under a folder, other than those of a virtual environment."""
    prefixes = [""]
    while prefixes:
        prefix = prefixes.pop()
        for entry in list(os.scandir(root / prefix)):
            path = prefix + entry.name
            if is_skipped(path):
                continue
            if entry.is_file(follow_symlinks=False):
                yield path
            elif entry.is_dir(follow_symlinks=False) and not Path(entry, "pyvenv.cfg").exists():
                prefixes.append(f"{path}/")
