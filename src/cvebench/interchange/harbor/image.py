"""The image of an exported task: our own Dockerfiles as one, with the tree laid out for an agent."""

import io
import re
import shutil
from pathlib import Path

from cvebench.errors import InfraError, UnsupportedError
from cvebench.resources import DOCKER_DIR
from cvebench.sandbox.context import write_task_context
from cvebench.sandbox.interface import Image
from cvebench.tasks.recipe import recipe_for
from cvebench.tasks.source import Source
from cvebench.tasks.task import CveTask
from harness import layout

_VARIABLES = {
    name: value for name, value in layout.PROCESS_ENVIRONMENT.items() if name not in ("HOME", "USER")
}
_AGENT_LAYER = f"""\
RUN cp -a {layout.PRISTINE}/. {layout.REPO} \\
 && echo 'export PATH={layout.VENV}/bin:$PATH' > /etc/profile.d/cve-bench.sh
ENV {" ".join(f"{name}={value}" for name, value in _VARIABLES.items())}
WORKDIR {layout.REPO}
"""
_NETWORK_SETTINGS = (
    "# Read while the image is built, and not kept in it. Export a proxy or a CA bundle here.\n"
)
_BASE_ARGUMENT = re.compile(r"^ARG BASE_IMAGE\b.*\n", re.MULTILINE)
_FROM_BASE = re.compile(r"^FROM +(?:\$\{?BASE_IMAGE\}?|cve-bench/base\S*)", re.MULTILINE)


def write_environment(task: CveTask, source: Source, base_image: str | None, folder: Path) -> None:
    folder.mkdir()
    write_task_context(recipe_for(task, source), folder)
    # This machine's proxy and index may carry passwords, and mean nothing where the task will be built.
    shutil.rmtree(folder / "network")
    (folder / "network").mkdir()
    (folder / "network/settings.sh").write_text(_NETWORK_SETTINGS, encoding="utf-8")
    if task.dockerfile is not None:
        shutil.copytree(folder / "task", folder, dirs_exist_ok=True)
    (folder / "Dockerfile").write_text(dockerfile(task, base_image), encoding="utf-8")


def dockerfile(task: CveTask, base_image: str | None) -> str:
    base = (DOCKER_DIR / "base.Dockerfile").read_text(encoding="utf-8")
    stages = [_BASE_ARGUMENT.sub(lambda _: f"ARG BASE_IMAGE={base_image}\n", base) if base_image else base]
    parent = "tools"
    if task.dockerfile is not None:
        own, count = re.subn(r"(?m)^FROM tools *$", "FROM tools AS system", _on(parent, task.dockerfile))
        if count != 1:
            raise UnsupportedError(
                f"The Dockerfile of {task.id} cannot be exported. Give it one stage, FROM ${{BASE_IMAGE}}."
            )
        stages.append(own)
        parent = "system"
    stages.append(_on(parent, (DOCKER_DIR / "task.Dockerfile").read_text(encoding="utf-8")))
    return "\n".join([*stages, _AGENT_LAYER])


def _on(parent: str, text: str) -> str:
    return _FROM_BASE.sub(f"FROM {parent}", _BASE_ARGUMENT.sub("", text))


def build_prebuilt(task: CveTask, image: Image) -> str:
    """Lay the agent's layer over the task's image on the local engine. Returns the tag."""
    from cvebench.sandbox.docker.engine import ENGINE_ERRORS, connect
    from cvebench.sandbox.docker.images import task_repository

    # The tag changes with the content, so that a later export cannot alter an earlier one.
    tag = f"{task_repository(task.id)}:harbor-{image.id.removeprefix('sha256:')[:12]}"
    text = io.BytesIO(f"FROM {image.id}\n{_AGENT_LAYER}".encode())
    try:
        with connect() as api:
            events = list(api.build(fileobj=text, tag=tag, forcerm=True, network_mode="none", decode=True))
    except ENGINE_ERRORS as error:
        raise InfraError(f"Docker failed while building {tag}: {error}") from error
    if errors := [event["error"] for event in events if "error" in event]:
        raise InfraError(f"Docker failed while building {tag}: {errors[0]}")
    return tag
