"""What adapters ask of the Docker engine themselves."""

import contextlib
import logging
import os
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import docker
from docker.context import ContextAPI
from docker.errors import APIError, NotFound
from docker.utils import parse_repository_tag

from cvebench.errors import InfraError
from cvebench.sandbox.docker.engine import ENGINE_ERRORS, OWNER_LABEL, connect
from cvebench.sandbox.owners import has_died, this_owner

log = logging.getLogger(__name__)

JOB_LABEL = "cve-bench.evaluation"


@contextlib.contextmanager
def engine() -> Iterator[docker.APIClient]:
    try:
        api = connect()
    except InfraError as error:
        raise InfraError(
            "This benchmark needs Docker, and no engine answers. Start one, or set DOCKER_HOST."
        ) from error
    try:
        with api:
            yield api
    except ENGINE_ERRORS as error:
        raise InfraError(f"The Docker engine failed: {error}. Fix that and resume.") from error


def engine_variables() -> dict[str, str]:
    """Docker Desktop announces its socket through a context, which an evaluator's SDK does not read."""
    context = None if os.environ.get("DOCKER_HOST") else ContextAPI.get_current_context()
    return {"DOCKER_HOST": str(context.Host)} if context and context.Name != "default" else {}


def labels_for(job_id: str) -> dict[str, str]:
    return {JOB_LABEL: job_id, OWNER_LABEL: this_owner()}


def image_id(name: str) -> str | None:
    with engine() as api:
        try:
            return str(api.inspect_image(name)["Id"])
        except NotFound:
            return None


def ensure_image(name: str) -> str:
    """Its id. Evaluators report a missing image as they do broken code, so they never get to meet one."""
    if found := image_id(name):
        return found
    log.info("Pulling %s.", name)
    repository, tag = parse_repository_tag(name)
    with engine() as api:
        try:
            events = api.pull(repository, tag or "latest", stream=True, decode=True)
            said = " ".join(event["error"] for event in events if "error" in event)
        except APIError as error:
            said = str(error.explanation)
    if found := image_id(name):
        return found
    raise InfraError(
        f"The image {name} is not here and cannot be pulled ({said}). Check the network and `docker login`.",
        "docker_pull_failed",
    )


def remove_job(job_id: str) -> None:
    wanted = {"label": f"{JOB_LABEL}={job_id}"}
    with engine() as api:
        for container in api.containers(all=True, filters=wanted):
            with contextlib.suppress(APIError):
                api.remove_container(container["Id"], force=True, v=True)
        for image in api.images(filters=wanted):
            with contextlib.suppress(APIError):
                api.remove_image(image["Id"], force=True)


def remove_orphans() -> list[str]:
    """The containers of evaluations whose run was killed."""
    removed = []
    with engine() as api:
        for container in api.containers(all=True, filters={"label": JOB_LABEL}):
            if has_died(container["Labels"].get(OWNER_LABEL, "")):
                with contextlib.suppress(APIError):
                    api.remove_container(container["Id"], force=True, v=True)
                    removed.append(f"container {container['Id'][:12]}")
    return removed


@contextlib.contextmanager
def _archive(image: str, path: str) -> Iterator[tarfile.TarFile | None]:
    """From a container that is never started."""
    with engine() as api, tempfile.TemporaryFile() as file:
        container = api.create_container(image, ["true"], labels=labels_for("reading"))
        try:
            file.writelines(api.get_archive(container, path)[0])
        except NotFound:
            yield None
            return
        finally:
            api.remove_container(container, force=True, v=True)
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            yield archive


def read_from_image(image: str, path: str) -> bytes | None:
    with _archive(image, path) as archive:
        member = archive.next() if archive else None
        content = archive.extractfile(member) if archive and member and member.isfile() else None
        return content.read() if content else None


def copy_from_image(image: str, path: str, destination: Path) -> None:
    """The plain files under a folder, without git's history."""
    with _archive(image, path) as archive:
        if archive is None:
            raise InfraError(
                f"The image {image} has no {path}. Remove it, to pull it again.", "image_missing"
            )
        destination.mkdir()
        for member in archive:
            parts = PurePosixPath(member.name).parts[1:]
            if (
                member.isfile()
                and not {".git", ".."} & set(parts)
                and (content := archive.extractfile(member))
            ):
                file = destination.joinpath(*parts)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.read())
