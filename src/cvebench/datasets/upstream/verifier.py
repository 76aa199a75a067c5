"""SecCodeBench's verifiers, which run whatever is posted to them.

Each request gets a container of its own, so no candidate can change the tests of the next. The service listens
on that container's loopback address and is called from inside: no port is published.
"""

import io
import json
import logging
import tarfile
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import docker
from docker.errors import NotFound
from pydantic import BaseModel, ValidationError

from cvebench.datasets.upstream.engine import engine, labels_for
from cvebench.datasets.upstream.job import SCRIPTS, Job
from cvebench.datasets.upstream.judges import PORT, JudgePanel
from cvebench.errors import CutOff, InfraError
from cvebench.files import Model
from harness.limits import REPORT_BYTES

log = logging.getLogger(__name__)

_TIMEOUT_S = 600
_MEMORY = "8g"
_PROCESSES = 4096
_POLL_S = 0.2


class Reply(BaseModel):
    status: int | None
    """`None` if the verifier took the request and never answered."""
    body: str = ""
    ran_out_of_time: bool = False


class _JudgeRequest(BaseModel):
    path: str = ""
    body: str = ""


def build_verifier(context: Path, tag: str) -> None:
    dockerfile = min(context.glob("Dockerfile*"), default=None)
    if dockerfile is None:
        raise InfraError(f"{context} has no Dockerfile. Use a whole checkout.", "image_missing")
    log.info("Building %s, which can take many minutes.", tag)
    with engine() as api:
        events = list(
            api.build(str(context), tag, dockerfile=dockerfile.name, rm=True, forcerm=True, decode=True)
        )
    if any("error" in event for event in events):
        said = "".join(event.get("stream") or event.get("error") or "" for event in events)
        raise InfraError(
            f"{dockerfile} does not build. Check its base image and the network.\n{said[-1000:]}",
            "image_missing",
        )


def post(
    image: str,
    url: str,
    request: Mapping[str, object],
    job: Job,
    *,
    offline: bool,
    judges: JudgePanel | None = None,
) -> Reply:
    with engine() as api:
        container = _create(api, image, job, offline)
        api.put_archive(container, "/tmp", archive_of("request.json", json.dumps(request).encode()))
        api.start(container)
        script = (SCRIPTS / "post.py").read_text(encoding="utf-8")
        command = ["python3", "-I", "-c", script, url, "/tmp/request.json", "/reply.json"]
        command += [str(PORT)] if judges else []
        call = api.exec_create(container, command, user="0")["Id"]
        api.exec_start(call, detach=True)
        is_running = _await_call(api, container, call, job, judges)
        if reply := _read_file(api, container, "/reply.json", Reply, Reply(status=None)):
            reply.ran_out_of_time = is_running
            if reply.status is None and judges and judges.waited_s > _TIMEOUT_S / 2:
                raise InfraError(
                    "The judges took so long that the verifier ended. Resume.", "verifier_unavailable"
                )
            return reply
        said = api.logs(container, tail=20).decode(errors="replace")
    raise InfraError(f"The verifier {image} did not start. It said: {said[-1000:]}", "verifier_unavailable")


def _await_call(
    api: docker.APIClient, container: str, call: str, job: Job, judges: JudgePanel | None
) -> bool:
    """True if its time ran out. The judges' time is not the candidate's."""
    deadline, number = time.monotonic() + _TIMEOUT_S, 0
    while api.exec_inspect(call)["ExitCode"] is None:
        if time.monotonic() > deadline + (judges.waited_s if judges else 0):
            return True
        if job.stop.wait(_POLL_S):
            raise CutOff("The run was stopped.")
        name = f"/judge-request-{number}.json"
        if judges and (asked := _read_file(api, container, name, _JudgeRequest, _JudgeRequest())):
            answer = json.dumps(asdict(judges.answer(asked.path, asked.body))).encode()
            api.put_archive(container, "/", archive_of(f"judge-reply-{number}.json", answer))
            number += 1
    return False


def _create(api: docker.APIClient, image: str, job: Job, offline: bool) -> str:
    config = api.inspect_image(image)["Config"]
    words = [*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())]
    service = [word.replace("0.0.0.0", "127.0.0.1") for word in words]
    if "-w" in service[:-1]:
        # Gunicorn would start 16 workers for the one request.
        service[service.index("-w") + 1] = "1"
    limits = api.create_host_config(
        mem_limit=_MEMORY,
        pids_limit=_PROCESSES,
        security_opt=["no-new-privileges"],
        network_mode="none" if offline else None,
    )
    # It ends by itself, should the run be killed.
    bound = ["timeout", "--signal=KILL", str(2 * _TIMEOUT_S)]
    created = api.create_container(
        image, service, entrypoint=bound, labels=labels_for(job.id), host_config=limits
    )
    return str(created["Id"])


def archive_of(name: str, content: bytes) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _read_file(
    api: docker.APIClient, container: str, path: str, kind: type[Model], broken: Model
) -> Model | None:
    try:
        chunks, status = api.get_archive(container, path)
    except NotFound:
        return None
    if status and status["size"] > REPORT_BYTES:
        return broken
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        member = archive.next()
        content = archive.extractfile(member) if member and member.isfile() else None
        try:
            return kind.model_validate_json(content.read() if content else b"")
        except ValidationError:
            return broken
