"""A record of what a cached folder held when it was made, so that later damage is seen before it is trusted."""

import contextlib
import hashlib
import os
from pathlib import Path

from cvebench.cache import our_parts
from cvebench.files import write_atomically

_SUFFIX = ".seal"


def seal(folder: Path) -> None:
    write_atomically(folder.with_suffix(_SUFFIX), _survey(folder))


def is_intact(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        return folder.with_suffix(_SUFFIX).read_bytes() == _survey(folder)
    return False


def damaged_folders(cache_dir: Path) -> list[Path]:
    sealed = (file.with_suffix("") for part in our_parts(cache_dir) for file in part.glob(f"*{_SUFFIX}"))
    return sorted(folder for folder in sealed if folder.is_dir() and not is_intact(folder))


def _survey(folder: Path) -> bytes:
    """Of names, modes, sizes and times. Reading the content would take seconds for each environment."""
    digest, folders = hashlib.sha256(), [(os.fsencode(folder), b"")]
    while folders:
        path, name = folders.pop()
        for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
            inner = name + b"/" + entry.name
            if entry.is_dir(follow_symlinks=False):
                folders.append((entry.path, inner))
                digest.update(inner + b"/\0")
            else:
                status = entry.stat(follow_symlinks=False)
                digest.update(b"%b\0%d %d %d\0" % (inner, status.st_mode, status.st_size, status.st_mtime))
    return digest.hexdigest().encode()
