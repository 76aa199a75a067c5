"""The Docker back end."""

import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

from cvebench.errors import CveBenchError, InfraError
from cvebench.sandbox.docker.engine import ENGINE_ERRORS, OWNER_LABEL, connect, engine_answers, why_unusable
from cvebench.sandbox.docker.images import FINGERPRINT_LABEL, SCAFFOLD_LABEL, ImageBuilder
from cvebench.sandbox.docker.pipe import ContainerPipe, scratch_mounts
from cvebench.sandbox.docker.volumes import fill_volume, remove_volumes
from cvebench.sandbox.interface import (
    SANDBOX_UID,
    Image,
    Network,
    Pipe,
    Recipe,
    SandboxLimits,
    harness_command,
)
from cvebench.sandbox.owners import has_died
from harness import layout


class DockerBackend:
    name = "docker"
    runs_dockerfiles = True
    network: Network = "none"
    idles_cheaply = True

    def __init__(self, cache_dir: Path, base_image: str | None = None, skip_base: bool = False) -> None:
        self._builder = ImageBuilder(cache_dir, base_image, skip_base)
        self._cache_dir = cache_dir
        self._filled: set[str] = set()

    def check(self) -> None:
        if problem := why_unusable():
            raise InfraError(problem)
        try:
            self._remove_orphans()
        except ENGINE_ERRORS as error:
            raise InfraError(f"The Docker engine failed: {error}. Restart it, or pass --sandbox.") from error

    def answers(self) -> bool:
        return engine_answers()

    def enforces(self) -> str:
        with connect() as api:
            engine = api.info()
        cgroups = {"memory": "MemoryLimit", "processes": "PidsLimit"}
        held = [limit for limit, feature in cgroups.items() if engine.get(feature)]
        return f"limits on {', '.join([*held, 'disk'])} and time"

    def build_base(self) -> Image:
        return self._builder.base()

    def build(self, recipe: Recipe) -> Image:
        return self._builder.build(recipe)

    def find(self, recipe: Recipe) -> Image | None:
        return self._builder.find(recipe)

    def is_intact(self, image: Image) -> bool:
        return True  # Its id is a hash of its content.

    def start(self, image: Image, mode: str, limits: SandboxLimits) -> Pipe:
        if image.agent and image.agent not in self._filled:
            fill_volume(image.agent, self._cache_dir)
            self._filled.add(image.agent)
        return ContainerPipe(image, mode, limits)

    def shell(self, image: Image, limits: SandboxLimits) -> int:
        if shutil.which("docker") is None:
            raise CveBenchError(
                "A shell needs the `docker` command. Install it, or pass --sandbox bubblewrap."
            )
        options = ["--rm", "-it" if sys.stdin.isatty() else "-i", "--network=none", "--read-only"]
        options += [
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
            f"--user={SANDBOX_UID}:{SANDBOX_UID}",
        ]
        options += [f"--memory={limits.memory_mb}m", f"--pids-limit={limits.processes}"]
        options += [f"--tmpfs={path}:{settings}" for path, settings in scratch_mounts(limits).items()]
        options += [f"--workdir={layout.HOME}", "--entrypoint="]
        return subprocess.call(["docker", "run", *options, image.id, *harness_command("shell")])

    def clean(self, *, images: bool) -> list[str]:
        removed = self._remove_orphans()
        with connect() as api:
            for label in (SCAFFOLD_LABEL, FINGERPRINT_LABEL):
                found = api.images(filters={"label": label})
                for image in sorted(found, key=lambda image: image["Created"], reverse=True):
                    tags = [tag for tag in image["RepoTags"] or [] if not tag.startswith("<none>")]
                    # A user's image that is built on ours inherits our label, but not our name.
                    ours = [tag for tag in tags if images and tag.startswith("cve-bench/")]
                    for name in ours if tags else [image["Id"]]:
                        with contextlib.suppress(*ENGINE_ERRORS):
                            api.remove_image(name)
                            removed.append(f"image {name}")
        return removed + remove_volumes()

    def _remove_orphans(self) -> list[str]:
        """A run that is killed between creating a container and starting it leaves that container behind."""
        removed = []
        with connect() as api:
            for container in api.containers(all=True, filters={"label": OWNER_LABEL, "status": "created"}):
                if has_died(container["Labels"][OWNER_LABEL]):
                    with contextlib.suppress(*ENGINE_ERRORS):
                        api.remove_container(container["Id"], force=True)
                        removed.append(f"container {container['Id'][:12]}")
        return removed
