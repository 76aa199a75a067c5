"""The bubblewrap back end. An image is a folder in the cache, with the tree and its virtual environment."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from cvebench.cache import cache_part
from cvebench.errors import InfraError
from cvebench.files import fingerprint
from cvebench.sandbox import context
from cvebench.sandbox.bubblewrap.install import ensure_bubblewrap
from cvebench.sandbox.bubblewrap.interpreter import Interpreter, find_interpreter
from cvebench.sandbox.bubblewrap.launcher import ETC_FILES, Launcher
from cvebench.sandbox.bubblewrap.pipe import ProcessPipe, launch_environment
from cvebench.sandbox.interface import (
    BUILD_TIMEOUT_S,
    BuildError,
    Image,
    Network,
    Pipe,
    Recipe,
    SandboxLimits,
)
from cvebench.sandbox.owners import is_running
from cvebench.seals import is_intact, seal
from harness import layout

_UV_FOLDER = Path("/opt/uv/bin")


class BubblewrapBackend:
    name = "bubblewrap"
    runs_dockerfiles = False
    network: Network = "none"
    idles_cheaply = True

    def __init__(self, cache_dir: Path) -> None:
        self._cache_dir = cache_dir
        self._checked: set[str] = set()

    def check(self) -> None:
        ensure_bubblewrap()
        command = self._launcher.for_build({}, "true")
        trial = subprocess.run(command, capture_output=True, text=True, env=launch_environment(), check=False)
        if trial.returncode != 0:
            raise InfraError(
                f"bubblewrap cannot start a sandbox here ({trial.stderr.strip()}). It needs user namespaces; "
                "on Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0. Or start Docker."
            )

    def answers(self) -> bool:
        return True

    def enforces(self) -> str:
        has_disk_limit = self._launcher.supports("--disable-userns")
        disk = "and disk" if has_disk_limit else "(not disk: that needs bubblewrap 0.8)"
        return f"limits on processes, time, memory (for each process, and in total by polling) {disk}"

    def build_base(self) -> Image:
        self._ensure(self._home, "harness", self._make_home)
        self._ensure(self._uv, "uv", self._make_uv)
        return self._ensure(fingerprint("base", self._python), "base", self._make_base)

    def build(self, recipe: Recipe) -> Image:
        base = self.build_base()
        return self._ensure(self._image_id(recipe), recipe.name, partial(self._make_task, recipe, base))

    def find(self, recipe: Recipe) -> Image | None:
        if not self._is_built(self._image_id(recipe)):
            return None
        self._ensure(self._home, "harness", self._make_home)
        return Image(self._image_id(recipe))

    def is_intact(self, image: Image) -> bool:
        return is_intact(self._store / image.id) and is_intact(self._store / self._home)

    def start(self, image: Image, mode: str, limits: SandboxLimits) -> Pipe:
        return ProcessPipe(self._harness_command(image, mode, limits))

    def shell(self, image: Image, limits: SandboxLimits) -> int:
        return subprocess.call(self._harness_command(image, "shell", limits), env=launch_environment())

    def clean(self, *, images: bool) -> list[str]:
        """Finished environments go with the rest of the cache."""
        drafts = [folder for folder in self._store.glob("*.*/") if re.fullmatch(r"\w{16}\.\d+", folder.name)]
        abandoned = [draft for draft in drafts if not is_running(draft.suffix[1:])]
        for draft in abandoned:
            shutil.rmtree(draft)
        return [f"unfinished build {draft}" for draft in abandoned]

    @cached_property
    def _interpreter(self) -> Interpreter:
        return find_interpreter(self._cache_dir)

    @cached_property
    def _launcher(self) -> Launcher:
        return Launcher(self._store, self._interpreter)

    @cached_property
    def _store(self) -> Path:
        store = cache_part(self._cache_dir.resolve(), "bubblewrap")
        store.chmod(0o755)
        return store

    @property
    def _python(self) -> str:
        return f"{self._interpreter.executable} {self._interpreter.version}"

    @property
    def _home(self) -> str:
        return fingerprint(context.harness_fingerprint(), self._python, ETC_FILES)

    @cached_property
    def _uv(self) -> str:
        return fingerprint("uv", version("uv"))

    def _image_id(self, recipe: Recipe) -> str:
        """A hash and no name: a sandbox can read the folder's path in its mount table."""
        return fingerprint(recipe.fingerprint, self._python, context.scripts_fingerprint())

    def _harness_command(self, image: Image, mode: str, limits: SandboxLimits) -> list[str]:
        agent = self._store / image.agent if image.agent else None
        return self._launcher.for_harness(
            self._store / image.id, self._store / self._home, mode, limits, agent
        )

    def _is_built(self, image_id: str) -> bool:
        """Surveyed only once, since every task asks for the base."""
        if image_id not in self._checked and is_intact(self._store / image_id):
            self._checked.add(image_id)
        return image_id in self._checked

    def _ensure(self, image_id: str, name: str, make: Callable[[Path], list[str]]) -> Image:
        """`make` fills a draft folder, and returns the command that finishes it."""
        folder = self._store / image_id
        if self._is_built(image_id):
            return Image(image_id)
        with FileLock(folder.with_suffix(".lock")):
            if self._is_built(image_id):
                return Image(image_id)
            draft = folder.with_suffix(f".{os.getpid()}")
            try:
                draft.mkdir()
                command = make(draft)
                self._launcher.hand_over(draft)
                self._run_logged(name, command)
                shutil.rmtree(draft / "build", ignore_errors=True)
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
                seal(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return Image(image_id, was_built=True)

    def _run_logged(self, name: str, command: list[str]) -> None:
        log = cache_part(self._cache_dir, "logs") / f"bubblewrap-{name}.log"
        with log.open("wb") as file:
            try:
                subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    env=launch_environment(),
                    timeout=BUILD_TIMEOUT_S,
                    check=True,
                )
            except subprocess.CalledProcessError as error:
                raise BuildError(name, log) from error
            except subprocess.TimeoutExpired as error:
                raise BuildError(name, log, f"It took over {BUILD_TIMEOUT_S} s. ") from error

    def _make_home(self, draft: Path) -> list[str]:
        for name, text in ETC_FILES.items():
            (draft / name).write_text(text, encoding="utf-8")
        context.write_harness(draft)
        compile_all = (str(layout.PYTHON), "-m", "compileall", "-q", str(layout.HOME))
        return self._launcher.for_build({layout.HOME: draft}, *compile_all)

    def _make_uv(self, draft: Path) -> list[str]:
        shutil.copy(find_uv_bin(), draft / "uv")
        return self._launcher.for_build({_UV_FOLDER: draft}, str(_UV_FOLDER / "uv"), "--version")

    def _make_base(self, draft: Path) -> list[str]:
        for name in ("venv", "tree"):
            (draft / name).mkdir()
        make_venv = f'"$(realpath {layout.PYTHON})" -m venv {layout.VENV}'
        return self._launcher.for_build({layout.VENV: draft / "venv"}, "sh", "-c", make_venv)

    def _make_task(self, recipe: Recipe, base: Image, draft: Path) -> list[str]:
        shutil.copytree(self._store / base.id, draft, symlinks=True, dirs_exist_ok=True)
        # The network settings may hold a password.
        (draft / "build").mkdir(mode=0o700)
        context.write_task_context(recipe, draft / "build")
        mounts = {layout.VENV: draft / "venv", layout.REPO: draft / "tree", Path("/build"): draft / "build"}
        tools = {_UV_FOLDER: self._store / self._uv}
        return self._launcher.for_build(mounts, "bash", "/build/setup-task.sh", read_only=tools)
