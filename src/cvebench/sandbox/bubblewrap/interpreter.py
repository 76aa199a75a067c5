"""The Python that tasks run on under bubblewrap: the images' version, wherever it can be had."""

import logging
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from cvebench.cache import cache_part
from cvebench.errors import UsageError

log = logging.getLogger(__name__)

TASK_PYTHON = (3, 12)
_VERSION = ".".join(map(str, TASK_PYTHON))
_DESCRIBE = (
    "import ensurepip, os, ssl, sys; assert sys.version_info >= (3, 11); "
    "print(sys.base_prefix, os.path.realpath(sys._base_executable), sys.version, sep='\\n')"
)


@dataclass(frozen=True)
class Interpreter:
    prefix: Path
    executable: Path
    version: str


def find_interpreter(cache_dir: Path) -> Interpreter:
    chosen = os.environ.get("CVE_BENCH_PYTHON")
    found = _describe(chosen or f"python{_VERSION}")
    # The tasks' pins have wheels for the version before theirs, but not for later ones.
    if not (found or chosen) and sys.version_info[:2] > TASK_PYTHON:
        found = _download(cache_part(cache_dir, "python"))
    if found := found or (None if chosen else _describe(sys.executable)):
        return found
    raise UsageError(
        f"{chosen or sys.executable} cannot make a task's environment. Set CVE_BENCH_PYTHON to a Python 3.11 "
        "or later that has the modules ssl and ensurepip (on Debian: python3-venv)."
    )


def _describe(name: str) -> Interpreter | None:
    if not shutil.which(name):
        return None
    answer = subprocess.run([name, "-I", "-c", _DESCRIBE], capture_output=True, text=True, check=False)
    if answer.returncode != 0:
        return None
    prefix, executable, version = answer.stdout.splitlines()[:3]
    return Interpreter(Path(prefix).resolve(), Path(executable), version)


def _download(folder: Path) -> Interpreter | None:
    pattern = f"cpython-{_VERSION}.*/bin/python{_VERSION}"
    if not any(folder.glob(pattern)):
        log.info("Fetching Python %s, which the tasks are pinned for.", _VERSION)
        command = [find_uv_bin(), "python", "install", _VERSION, "--no-bin", "--install-dir", str(folder)]
        uv = subprocess.run(command, capture_output=True, text=True, check=False)
        if uv.returncode != 0:
            log.warning(
                "Python %s cannot be fetched, so tasks run on this one, and some may not build. Install it, or "
                "set CVE_BENCH_PYTHON. %s",
                *(_VERSION, uv.stderr.strip()[-400:]),
            )
    return next(filter(None, (_describe(str(path)) for path in sorted(folder.glob(pattern)))), None)
