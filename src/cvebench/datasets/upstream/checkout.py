"""A benchmark's files on this machine, and the Python that runs them."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from cvebench.datasets.catalogue import Upstream
from cvebench.errors import CveBenchError, UsageError
from cvebench.files import fingerprint, read_model
from cvebench.grading.changes import read_inside
from cvebench.results.records import Record

CACHE_PART = "benchmarks"
ACQUIRED_FILE = "acquired.json"


class NotAcquired(CveBenchError):
    pass


class Acquired(Record):
    """Written last, so an environment without it is unfinished."""

    schema_version: Literal[1] = 1
    own_checkout: str | None = None
    recipe: str


@dataclass(frozen=True)
class Checkout:
    upstream: Upstream
    root: Path
    environment: Path | None

    @property
    def python(self) -> Path:
        if self.environment is None:
            command = (
                f"cve-bench acquire --dataset {self.upstream.name} --checkout {shlex.quote(str(self.root))}"
            )
            raise CveBenchError(f"{self.root} has no virtual environment. Run: {command}")
        return self.environment / "bin/python"

    @cached_property
    def commit(self) -> str | None:
        return self._git("rev-parse", "--verify", "HEAD") if (self.root / ".git").exists() else None

    @cached_property
    def revision(self) -> str:
        """Changes when its files do."""
        if self.commit is None:
            return fingerprint(self._file_stamps())
        edited = sorted(filter(None, (self._git("ls-files", "-z", "--modified") or "").split("\0")))
        if not edited:
            return self.commit
        return f"{self.commit}+{fingerprint([(path, read_inside(self.root, path)) for path in edited])}"

    def _file_stamps(self) -> list[tuple[str, int, int]]:
        stamps = []
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
            for file in (Path(parent, name) for name in names):
                status = file.lstat()
                stamps.append((str(file.relative_to(self.root)), status.st_size, status.st_mtime_ns))
        return sorted(stamps)

    def _git(self, *arguments: str) -> str | None:
        try:
            git = subprocess.run(["git", "-C", self.root, *arguments], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            return None
        return os.fsdecode(git.stdout).strip()


def home_of(upstream: Upstream, cache_dir: Path) -> Path:
    return cache_dir.resolve() / CACHE_PART / upstream.name


def read_acquired(home: Path) -> Acquired | None:
    return read_model(home / ACQUIRED_FILE, Acquired) if (home / ACQUIRED_FILE).exists() else None


def find_checkout(upstream: Upstream, cache_dir: Path, own: Path | None) -> Checkout:
    home = home_of(upstream, cache_dir)
    acquired = read_acquired(home)
    if own is not None:
        root = require_checkout(upstream, own)
    else:
        root = Path(acquired.own_checkout) if acquired and acquired.own_checkout else home / "checkout"
        if acquired is None or not (root / upstream.landmark).exists():
            raise NotAcquired(f"There is no checkout of {upstream.name}. {how_to_get(upstream)}")
    environments = [home / "venv", root / ".venv"] if acquired else [root / ".venv"]
    return Checkout(
        upstream, root, next((env for env in environments if (env / "bin/python").exists()), None)
    )


def require_checkout(upstream: Upstream, folder: Path) -> Path:
    if not (folder / upstream.landmark).exists():
        raise UsageError(
            f"{folder} is no checkout of {upstream.name}: it has no {upstream.landmark}. "
            f"Pass --checkout the top folder of a clone of {upstream.url}."
        )
    return folder.resolve()


def how_to_get(upstream: Upstream) -> str:
    command = f"cve-bench acquire --dataset {upstream.name}"
    if upstream.licence:
        return f"Run `{command}`, or pass --checkout DIR."
    return (
        "It has no licence, so cve-bench does not fetch it. "
        f"Clone {upstream.url}, and run `{command} --checkout DIR`."
    )
