"""Clone a benchmark at its pinned commit, and give it a virtual environment."""

import logging
import shutil
import sys
import tempfile
import threading
from pathlib import Path

from filelock import FileLock

from cvebench.cache import cache_part
from cvebench.datasets.catalogue import Upstream
from cvebench.datasets.upstream.checkout import (
    ACQUIRED_FILE,
    CACHE_PART,
    Acquired,
    Checkout,
    find_checkout,
    home_of,
    how_to_get,
    read_acquired,
    require_checkout,
)
from cvebench.errors import CveBenchError, UsageError
from cvebench.files import fingerprint, write_atomically
from cvebench.process import run_process, without_keys

log = logging.getLogger(__name__)

_TIMEOUT_S = 3600
_NEWER_PYTHONS = 4


def acquire(upstream: Upstream, cache_dir: Path, own: Path | None = None, *, force: bool = False) -> Checkout:
    """What is up to date is kept, unless `force`. The user's own checkout is never written to."""
    if own is None and upstream.licence is None:
        raise UsageError(f"{upstream.name} needs --checkout. {how_to_get(upstream)}")
    own = own and require_checkout(upstream, own)
    cache_part(cache_dir, CACHE_PART)
    home = home_of(upstream, cache_dir)
    home.mkdir(exist_ok=True)
    root = own or home / "checkout"
    wanted = Acquired(own_checkout=own and str(own), recipe=fingerprint(upstream.commit, upstream.packages))
    with FileLock(home / ".lock"):
        is_whole = (root / upstream.landmark).exists() and (home / "venv/bin/python").exists()
        if force or not is_whole or read_acquired(home) != wanted:
            python = _find_python(upstream)
            if own is None and (force or Checkout(upstream, root, None).revision != upstream.commit):
                _clone(upstream, root)
            (home / ACQUIRED_FILE).unlink(missing_ok=True)
            _make_environment(upstream, python, root, home / "venv")
            write_atomically(home / ACQUIRED_FILE, wanted.model_dump_json())
    return find_checkout(upstream, cache_dir, None)


def _clone(upstream: Upstream, root: Path) -> None:
    """The old clone stays until the new one is whole."""
    if shutil.which("git") is None:
        raise CveBenchError(f"Fetching {upstream.url} needs git. Install it.")
    log.info("Cloning %s at %s.", upstream.url, upstream.commit[:12])
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        draft = Path(scratch, "checkout")
        draft.mkdir()
        for arguments in (
            ("init", "--quiet"),
            ("config", "core.autocrlf", "false"),
            ("fetch", "--quiet", "--depth=1", "--", upstream.url, upstream.commit),
            ("checkout", "--quiet", "--detach", upstream.commit),
        ):
            _run(
                ["git", *arguments],
                draft,
                f"Cannot clone {upstream.url}. Check the network, or pass --checkout.",
            )
        if root.exists():
            root.rename(Path(scratch, "old"))
        draft.rename(root)


def _find_python(upstream: Upstream) -> str:
    if sys.version_info >= upstream.python:
        return sys.executable
    major, minor = upstream.python
    names = [f"python{major}.{minor + later}" for later in range(_NEWER_PYTHONS)]
    for python in filter(None, map(shutil.which, names)):
        # A version manager's stub is there even for a version that is not switched on.
        if (
            run_process([python, "-V"], Path.cwd(), without_keys("PYENV_"), threading.Event(), 60).exit_code
            == 0
        ):
            return python
    raise CveBenchError(f"{upstream.name} needs Python {major}.{minor} or later. Put {names[0]} on the PATH.")


def _make_environment(upstream: Upstream, python: str, root: Path, environment: Path) -> None:
    log.info("Making a virtual environment for %s.", upstream.name)
    without_pip = [] if upstream.packages else ["--without-pip"]
    command = [python, "-I", "-m", "venv", "--clear", *without_pip, str(environment)]
    _run(command, Path.cwd(), f"{python} cannot make a virtual environment. Install its venv module.")
    if upstream.packages:
        install = [str(environment / "bin/python"), "-I", "-m", "pip", "install", "--quiet", "--no-input"]
        _run(
            [*install, *upstream.packages],
            root,
            f"Cannot install what {upstream.name} needs. Check the network.",
        )


def _run(command: list[str], folder: Path, failure: str) -> None:
    environment = without_keys("PIP_", "PYENV_", "GIT_CONFIG_", "GIT_SSH") | {"GIT_TERMINAL_PROMPT": "0"}
    ended = run_process(command, folder, environment, threading.Event(), _TIMEOUT_S)
    if ended.exit_code != 0:
        raise CveBenchError(f"{failure}\n{ended.output[-1000:]}")
