"""What an outside agent brings into the sandbox. It is built once, and all tasks share it."""

import hashlib
import os
import platform
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cvebench.config import CONFIG_FILE, AgentTable, Config
from cvebench.errors import CveBenchError, UsageError
from cvebench.files import fingerprint, read_text
from cvebench.models.routing import secrets, unguessable
from cvebench.process import without_keys
from cvebench.resources import DOCKER_DIR
from cvebench.sandbox.interface import BUILD_TIMEOUT_S, Recipe
from harness.limits import MEGABYTE

MAX_FILES_BYTES = 2048 * MEGABYTE
_SCRIPT = "setup-agent.sh"
_LEFT_OUT = ("__pycache__", CONFIG_FILE)


def agent_recipe(name: str, table: AgentTable, config: Config) -> Recipe | None:
    """`None` for one that brings nothing."""
    keys = unguessable(secrets(config))
    if any(key in text for key in keys for text in (table.command, *table.env.values())):
        raise UsageError(
            f"The command or env of {name} holds a key. Remove it: the gateway adds the real one."
        )
    if not (table.files or table.npm or table.pip or table.lock_file):
        return None
    files = _own_files(Path(table.files).expanduser()) if table.files else {}
    digests = {inside: _digest(file, keys) for inside, file in files.items()}
    lists = {
        "requirements.txt": "\n".join(table.pip),
        "lock.txt": table.lock_file and read_text(Path(table.lock_file)),
    }
    arch = "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "x64"
    package = table.npm and table.npm.replace("{arch}", arch)
    refusal = (
        f"{name} is not known to be free to redistribute, so it is not published unasked. If its licence allows a "
        f"copy in your registry, run: cve-bench build --agent {name} --registry R --push --push-proprietary"
    )
    return Recipe(
        f"agent-{name}",
        fingerprint(digests, lists, package, (DOCKER_DIR / _SCRIPT).read_bytes()),
        partial(_write_context, files, {name: text for name, text in lists.items() if text}, package),
        script=_SCRIPT,
        why_unpublishable=None if table.redistributable else refusal,
    )


def _own_files(root: Path) -> dict[str, Path]:
    """By their path in /opt/agent. Hidden files are left out, since they hold keys and history."""
    if root.is_file():
        found = {root.name: root}
    elif not root.is_dir():
        raise UsageError(f"The agent's files, {root}, do not exist. Name a file or a folder.")
    elif Path.cwd().is_relative_to(root.resolve()):
        raise UsageError(
            f"The agent's folder {root} would take in this run's own files. Give it a folder of its own."
        )
    else:
        found = {}
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = filter(_is_kept, subfolders)
            files = (Path(folder, name) for name in names if _is_kept(name))
            found |= {file.relative_to(root).as_posix(): file for file in files if file.is_file()}
    if sum(file.stat().st_size for file in found.values()) > MAX_FILES_BYTES:
        raise UsageError(
            f"{root} holds over {MAX_FILES_BYTES // MEGABYTE} MB. Leave out what the agent does not need."
        )
    return found


def _is_kept(name: str) -> bool:
    return not name.startswith(".") and name not in _LEFT_OUT


def _digest(file: Path, keys: Sequence[str]) -> tuple[str, bool]:
    content = file.read_bytes()
    if any(key.encode() in content for key in keys):
        raise UsageError(
            f"{file} holds a key, which must not enter a sandbox. Remove it: the gateway adds it."
        )
    return hashlib.sha256(content).hexdigest(), os.access(file, os.X_OK)


def _write_context(files: dict[str, Path], lists: dict[str, str], package: str | None, folder: Path) -> None:
    source = folder / "source"
    if package:
        _unpack(package, source)
    source.mkdir(exist_ok=True)
    for inside, file in files.items():
        (source / inside).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, source / inside)
    for name, text in lists.items():
        (folder / name).write_text(text, encoding="utf-8")


def _unpack(package: str, target: Path) -> None:
    """npm knows the user's registry, and checks the archive's hash. None of the package's scripts runs."""
    if (npm := shutil.which("npm")) is None:
        raise CveBenchError(f"{package} is fetched with npm, which is missing. Install Node.js.")
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        try:
            subprocess.run(
                [npm, "pack", "--ignore-scripts", "--loglevel=error", package],
                cwd=folder,
                env=without_keys("npm_", "NPM_", "NODE_"),
                capture_output=True,
                timeout=BUILD_TIMEOUT_S,
                check=True,
            )
        except subprocess.SubprocessError as error:
            said = (getattr(error, "stderr", None) or b"").decode(errors="replace")[:600].strip()
            raise CveBenchError(
                f"npm cannot fetch {package}. Check the name and the network. {said}"
            ) from error
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            archive.extractall(folder, filter="data")
        next(path for path in Path(folder).iterdir() if path.is_dir()).rename(target)
