"""Building images, and knowing which are up to date."""

import contextlib
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import docker
from docker.errors import NotFound
from filelock import FileLock

from cvebench.cache import cache_part
from cvebench.errors import CveBenchError, InfraError
from cvebench.files import fingerprint
from cvebench.network import proxy_variables
from cvebench.resources import DOCKER_DIR
from cvebench.sandbox import context
from cvebench.sandbox.docker.engine import ENGINE_ERRORS, connect
from cvebench.sandbox.interface import BUILD_TIMEOUT_S, BuildError, Image, Recipe

DEFAULT_BASE_IMAGE = "python:3.12-slim"
FINGERPRINT_LABEL = "cve-bench.fingerprint"
SCAFFOLD_LABEL = "cve-bench.scaffold"
_ORIGIN_LABEL = "cve-bench.base-image"
_BASE = "cve-bench/base:latest"
_TOOLS = "cve-bench/base:tools"


@dataclass(frozen=True)
class _Step:
    tag: str
    fingerprint: str
    dockerfile: str
    write_context: Callable[[Path], None]
    parent: str


def task_repository(name: str) -> str:
    return f"cve-bench/{name.lower()}"


class ImageBuilder:
    def __init__(self, cache_dir: Path, base_image: str | None, skip_base: bool) -> None:
        self._cache_dir = cache_dir
        self._base_image = base_image
        self._skip_base = skip_base
        self._base_lock = threading.Lock()
        self._base: Image | CveBenchError | None = None
        self._tools = ""

    def base(self) -> Image:
        with self._base_lock:
            if self._base is None:
                try:
                    self._base = self._build_base()
                except CveBenchError as error:
                    self._base = error
        if isinstance(self._base, CveBenchError):
            raise self._base
        return self._base

    def find(self, recipe: Recipe) -> Image | None:
        tools = _label(_TOOLS, FINGERPRINT_LABEL)
        wanted = _with_harness(_setup_fingerprint(recipe, tools or ""))
        return _current(f"{task_repository(recipe.name)}:latest", wanted)

    def build(self, recipe: Recipe) -> Image:
        self.base()
        repository, setup = task_repository(recipe.name), _setup_fingerprint(recipe, self._tools)
        if image := _current(f"{repository}:latest", _with_harness(setup)):
            return image
        write_context = partial(context.write_task_context, recipe)
        parent = _TOOLS
        if recipe.dockerfile is not None:
            own_context = partial(_write_own_context, recipe)
            parent = self._ensure(
                _Step(f"{repository}:system", setup, recipe.dockerfile, own_context, parent)
            ).id
        environment = self._ensure(_Step(f"{repository}:setup", setup, _read("task"), write_context, parent))
        return self._add_harness(f"{repository}:latest", setup, environment.id)

    def _build_base(self) -> Image:
        if self._skip_base:
            self._tools = _label(_TOOLS, FINGERPRINT_LABEL) or ""
            if not self._tools:
                raise CveBenchError("There is no cve-bench/base image yet. Leave out --skip-base.")
            return Image(_BASE)
        # Whoever passed --base-image once need not pass it to every later command.
        origin = self._base_image or _label(_TOOLS, _ORIGIN_LABEL) or DEFAULT_BASE_IMAGE
        self._tools = fingerprint(_read("base"), origin)
        if not _current(_TOOLS, self._tools):
            _pull_if_missing(origin)
        step = _Step(_TOOLS, self._tools, _read("base"), context.write_network_settings, origin)
        return self._add_harness(_BASE, self._tools, self._ensure(step, {_ORIGIN_LABEL: origin}).id)

    def _add_harness(self, tag: str, below: str, parent: str) -> Image:
        return self._ensure(_Step(tag, _with_harness(below), _read("harness"), context.write_harness, parent))

    def _ensure(self, step: _Step, labels: Mapping[str, str] | None = None) -> Image:
        if image := _current(step.tag, step.fingerprint):
            return image
        log = cache_part(self._cache_dir, "logs") / f"{step.tag.replace('/', '-').replace(':', '-')}.log"
        with FileLock(log.with_suffix(".lock")):
            if image := _current(step.tag, step.fingerprint):
                return image
            try:
                _build(step, {FINGERPRINT_LABEL: step.fingerprint, **(labels or {})}, log)
            except ENGINE_ERRORS as error:
                raise InfraError(f"Docker failed while building {step.tag}: {error}") from error
            if image := _current(step.tag, step.fingerprint):
                return Image(image.id, was_built=True)
        raise BuildError(step.tag, log)


def _read(kind: str) -> str:
    return (DOCKER_DIR / f"{kind}.Dockerfile").read_text(encoding="utf-8")


def _setup_fingerprint(recipe: Recipe, tools: str) -> str:
    return fingerprint(recipe.fingerprint, tools, context.scripts_fingerprint("task.Dockerfile"))


def _with_harness(below: str) -> str:
    return fingerprint(below, context.harness_fingerprint(), _read("harness"))


def _write_own_context(recipe: Recipe, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as whole:
        recipe.write_context(Path(whole))
        shutil.copytree(Path(whole, "task"), folder, dirs_exist_ok=True)


def _inspect(tag: str) -> tuple[str, dict[str, str]] | None:
    try:
        with connect() as api:
            details = api.inspect_image(tag)
    except NotFound:
        return None
    except ENGINE_ERRORS as error:
        raise InfraError(f"Docker could not look up the image {tag}: {error}") from error
    return details["Id"], details["Config"].get("Labels") or {}


def _label(tag: str, name: str) -> str | None:
    found = _inspect(tag)
    return found[1].get(name) if found else None


def _current(tag: str, wanted: str) -> Image | None:
    found = _inspect(tag)
    return Image(found[0]) if found and found[1].get(FINGERPRINT_LABEL) == wanted else None


def _pull_if_missing(name: str) -> None:
    problem = ""
    if _inspect(name) is None:
        try:
            with connect() as api:
                api.pull(name)
        except ENGINE_ERRORS as error:
            problem = f" ({getattr(error, 'explanation', error)})"
    if _inspect(name) is None:
        raise CveBenchError(
            f"The base image {name} cannot be pulled{problem}. Name a Debian image with Python 3.12 that the "
            "engine has with --base-image, or pass --sandbox bubblewrap."
        )


def _build(step: _Step, labels: dict[str, str], log: Path) -> None:
    build_id = uuid.uuid4().hex
    proxies = proxy_variables()
    deadline = time.monotonic() + BUILD_TIMEOUT_S
    with (
        tempfile.TemporaryDirectory(prefix="cve-bench-") as folder,
        connect() as api,
        log.open("w", encoding="utf-8") as file,
    ):
        step.write_context(Path(folder))
        Path(folder, "Dockerfile").write_text(step.dockerfile, encoding="utf-8")
        # A proxy is often on the host's loopback, and an engine without a bridge has no other way out.
        needs_host = proxies or not any(network["Name"] == "bridge" for network in api.networks())
        try:
            for event in api.build(
                folder,
                tag=step.tag,
                labels=labels,
                buildargs={"BASE_IMAGE": step.parent, "BUILD_ID": build_id, **proxies},
                network_mode="host" if needs_host else None,
                forcerm=True,
                decode=True,
                timeout=BUILD_TIMEOUT_S,
            ):
                print(event.get("stream") or event.get("error") or "", end="", file=file, flush=True)
                if time.monotonic() > deadline:
                    print(f"\nStopped at the limit of {BUILD_TIMEOUT_S} s.", file=file)
                    break
        finally:
            _remove_scaffolding(api, build_id)


def _remove_scaffolding(api: docker.APIClient, build_id: str) -> None:
    """The first stage holds the task's files and the network settings."""
    for image in api.images(filters={"label": f"{SCAFFOLD_LABEL}={build_id}"}, quiet=True):
        with contextlib.suppress(*ENGINE_ERRORS):
            api.remove_image(image)
