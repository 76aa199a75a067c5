"""Unpack a source archive without trusting it."""

import os
import posixpath
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from cvebench.errors import CveBenchError
from harness.limits import MEGABYTE

ARCHIVE_BYTES = 256 * MEGABYTE
UNPACKED_BYTES = 768 * MEGABYTE
ARCHIVE_MEMBERS = 100_000


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    mode: int
    open: Callable[[], IO[bytes] | None]
    link: str | None = None


def unpack(archive: Path, destination: Path, label: str) -> None:
    """Only files, and links that stay inside. A single top folder is dropped."""
    root = destination.with_name(f"{destination.name}.unpacking")
    root.mkdir()
    try:
        _extract(_zip_members(archive) if zipfile.is_zipfile(archive) else _tar_members(archive), root)
        entries = list(root.iterdir())
        has_top_folder = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
        tree = entries[0] if has_top_folder else root
        _refuse_escaping_links(tree.resolve())
        tree.rename(destination)
    except (ValueError, EOFError, KeyError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise CveBenchError(f"{label} cannot be unpacked: {error}. Pin another source.") from error
    finally:
        shutil.rmtree(root, ignore_errors=True)


def _extract(members: Iterator[_Member], root: Path) -> None:
    total = 0
    links = {}
    for count, member in enumerate(members, start=1):
        name = posixpath.normpath(member.name)
        total += member.size
        if posixpath.isabs(name) or name.split("/")[0] in (".", ".."):
            raise ValueError(f"{member.name!r} leads out of the archive")
        if total > UNPACKED_BYTES or count > ARCHIVE_MEMBERS:
            raise ValueError(
                f"it passes the limit of {UNPACKED_BYTES // MEGABYTE} MB or {ARCHIVE_MEMBERS} files"
            )
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if member.link is not None:
            links[name] = member.link
        elif stream := member.open():
            with stream, (root / name).open("wb") as file:
                shutil.copyfileobj(stream, file)
            (root / name).chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)
    # Last, so that nothing is ever written through one.
    for name, target in links.items():
        if os.path.lexists(root / name):
            raise ValueError(f"{name!r} is both a link and a folder or file")
        (root / name).symlink_to(target)


def _refuse_escaping_links(tree: Path) -> None:
    for path in tree.rglob("*"):
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(tree):
            raise ValueError(f"the link {path.relative_to(tree)} leads out of the archive")


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as tar:
        for entry in tar:
            if entry.isdev():
                raise ValueError(f"{entry.name!r} is a device or a pipe")
            if not entry.isdir():
                size = tar.getmember(entry.linkname).size if entry.islnk() else entry.size
                link = entry.linkname if entry.issym() else None
                yield _Member(entry.name, size, entry.mode, partial(tar.extractfile, entry), link)


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zipped:
        for entry in zipped.infolist():
            if not entry.is_dir():
                mode = entry.external_attr >> 16
                yield _Member(entry.filename, entry.file_size, mode, partial(zipped.open, entry))
