"""The working tree: a pristine tree plus the changes that were made on purpose."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness.patch.make import diff_file


class Workspace:
    def __init__(self, pristine: Path, root: Path) -> None:
        self.pristine = pristine
        self.root = root.resolve()
        self._changes: dict[str, bytes | None] = {}
        self._diffs: dict[str, str] = {}
        self._reset()

    def resolve(self, path: str) -> str | None:
        """The path from the root with links followed, or `None` if it leads out of the tree."""
        target = Path(os.path.realpath(self.root / path))
        return target.relative_to(self.root).as_posix() if target.is_relative_to(self.root) else None

    def read(self, path: str) -> bytes | None:
        return _read(self.root / path)

    def write(self, path: str, content: bytes | None) -> None:
        """`None` deletes. If the write fails, the tree is as it was."""
        try:
            _write(self.root / path, content)
        except OSError:
            self._reset()
            raise
        self._changes[path] = content
        self._diffs.pop(path, None)

    def patch(self) -> str:
        for path in self._changes.keys() - self._diffs.keys():
            self._diffs[path] = diff_file(path, _read(self.pristine / path), self._changes[path])
        return "".join(self._diffs[path] for path in sorted(self._diffs))

    def adopt(self, changes: Mapping[str, bytes | None]) -> None:
        """Take these as all the changes that were made on purpose. The tree already holds them."""
        self._changes, self._diffs = dict(changes), {}

    @contextmanager
    def restored_after(self, extra_files: Mapping[str, bytes] | None = None) -> Iterator[None]:
        """Whatever happens to the tree in here is undone afterwards."""
        before = self.survey()
        for path, content in (extra_files or {}).items():
            _write(self.root / path, content)
        yield
        if self.survey() != before:
            self._reset()

    def survey(self) -> dict[str, tuple[int, ...]]:
        """A write cannot be hidden from this: a process cannot set a file's change time."""
        survey: dict[str, tuple[int, ...]] = {}
        folders = [str(self.root)]
        try:
            while folders:
                for entry in os.scandir(folders.pop()):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(entry.path)
                        survey[entry.path] = (status.st_mode,)
                    else:
                        survey[entry.path] = (status.st_mode, status.st_size, status.st_ctime_ns)
        except OSError:
            return {}
        return survey

    def _reset(self) -> None:
        empty_folder(self.root)
        if entries := list(self.pristine.iterdir()):
            # Times are kept, so that the bytecode compiled by the build stays valid.
            subprocess.run(["cp", "-RP", "--preserve=mode,timestamps", *entries, self.root], check=True)
        for path, content in sorted(self._changes.items(), key=lambda change: change[1] is not None):
            _write(self.root / path, content)


def empty_folder(folder: Path) -> None:
    """Also where untrusted code has taken away permissions."""
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        folder.chmod(0o755)
    for entry in list(folder.iterdir()):
        if entry.is_symlink() or not entry.is_dir():
            entry.unlink()
            continue
        try:
            shutil.rmtree(entry)
        except (OSError, RecursionError):
            subprocess.run(["bash", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', entry], check=True)


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if os.path.isfile(file) else None  # noqa: PTH113 - Path's raises on a long name


def _write(file: Path, content: bytes | None) -> None:
    if content is None:
        if file.is_file():
            file.unlink()
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
