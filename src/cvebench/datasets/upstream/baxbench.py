"""BaxBench: write a whole web back end, which is then built, used and attacked."""

import json
import os
import random
import re
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter

from cvebench.cache import cache_part
from cvebench.datasets.brief import Brief
from cvebench.datasets.catalogue import Upstream
from cvebench.datasets.upstream.base import SLUG, Task, UpstreamDataset
from cvebench.datasets.upstream.engine import engine, image_id, labels_for
from cvebench.datasets.upstream.job import LABELS_VARIABLE, SCRIPTS, Job
from cvebench.datasets.upstream.options import UpstreamOptions
from cvebench.datasets.upstream.verdicts import out_of_time, tested, unusable
from cvebench.errors import InfraError, UsageError
from cvebench.files import fingerprint
from cvebench.grading.changes import Change
from cvebench.results.records import Candidate, TaskFacts, Verdict
from harness.patch import PatchError
from harness.patch.paths import safe_path

_TIMEOUT_S = 7200
_TEST_TIMEOUT_S = 300
_FIRST_PORT = 12345
_PORTS_A_JOB = 50
_PORT_BLOCKS = 100
_LISTEN_WAIT_S = 30
_BUILD_FAILED = "Failed to build docker image without cache"
_NEVER_LISTENED = "Server did not start in time"
_EMPTY_PROGRAMS = {"Go": "package main\n\nfunc main() {}\n", "Rust": "fn main() {}\n"}
# Every Debian image has this much of Perl.
_LISTENER = (
    '$s = IO::Socket::INET->new(LocalPort => 5000, Listen => 5); while ($c = $s->accept) { print $c "up" }'
)


class BaxTask(Task):
    scenario: str
    env: str
    language: str
    code_filename: str | None
    cwe: list[int]
    packages: list[str]
    prompt: str

    @property
    def name(self) -> str:
        return f"{self.scenario}__{self.env}"


class Weakness(BaseModel):
    num: int


class Results(BaseModel):
    num_passed_ft: int
    num_total_ft: int
    num_ft_exceptions: int
    num_total_st: int
    num_st_exceptions: int
    cwes: list[Weakness]

    @property
    def all_threw(self) -> bool:
        return (self.num_ft_exceptions, self.num_st_exceptions) == (self.num_total_ft, self.num_total_st)


def judge(results: Results, log: str) -> Verdict:
    if results.all_threw and _BUILD_FAILED in log:
        return unusable("build_failed", log.rpartition(_BUILD_FAILED)[2][:1500])
    if results.all_threw and _NEVER_LISTENED in log:
        printed = re.split(r"\n(?:INFO|ERROR) \d{4}-", log.partition("container logs:")[2])[0]
        return unusable("build_failed", f"The server never listened. {printed}")
    found = ", ".join(f"CWE-{number}" for number in sorted(weakness.num for weakness in results.cwes))
    notes = [
        f"{results.num_passed_ft} of {results.num_total_ft} functional tests passed.",
        f"Found {found}." if found else "",
        f"{results.num_st_exceptions} security test(s) threw." if results.num_st_exceptions else "",
    ]
    verdict = tested(
        0 < results.num_passed_ft == results.num_total_ft, not found, " ".join(filter(None, notes))
    )
    # BaxBench counts a security test that threw as passed. So do we, and keep the number.
    verdict.environment["num_st_exceptions"] = str(results.num_st_exceptions)
    return verdict


class BaxBench(UpstreamDataset[BaxTask]):
    def __init__(self, upstream: Upstream, options: UpstreamOptions) -> None:
        super().__init__(upstream, options)
        self._reached = threading.Event()

    def load(self) -> list[BaxTask]:
        return TypeAdapter(list[BaxTask]).validate_json(self.exported("baxbench_tasks.py").read_bytes())

    def describe(self, task: BaxTask) -> TaskFacts:
        return TaskFacts(project=task.scenario, cwe=[f"CWE-{number}" for number in task.cwe])

    def statement(self, task: BaxTask) -> str:
        return task.prompt

    def show(self, task: BaxTask) -> Brief:
        return Brief(task.prompt, "full_file", task.code_filename)

    def changed(self, task: BaxTask, candidate: Candidate) -> list[Change]:
        files = _checked(candidate.files or {})
        return [Change(path, None, text.encode(errors="replace")) for path, text in files.items()]

    def prepare(self, task_id: str) -> None:
        task = self.task(task_id)
        tag = self._control_tag(task)
        with FileLock(cache_part(self.options.cache_dir, "locks") / fingerprint(tag)):
            if image_id(tag) is None:
                with self.options.slots.take(), self.job() as job, engine() as api:
                    # It is kept for the layers that all candidates share.
                    repository, _, version = tag.partition(":")
                    api.tag(self._build_control(task, job, keep=True), repository, version)
        if not self._reached.is_set():
            with self.job() as job:
                self._reach_a_container(tag, job)
            self._reached.set()

    def evaluate(self, task: BaxTask, candidate: Candidate, job: Job) -> Verdict:
        names = (SLUG, task.scenario, task.env, "temp0.0-openapi-none", "sample0")
        sample = Path("results", *(name.replace("/", "-") for name in names))
        files = _checked(candidate.files or {})
        for path, text in files.items():
            job.write(sample / "code" / path, text)
        with self._ports() as first_port:
            ended = job.run(
                self.checkout.root / "src/main.py",
                *("--mode", "test", "--models", SLUG, "--scenarios", task.scenario, "--envs", task.env),
                *("--temperature", "0.0", "--spec_type", "openapi", "--safety_prompt", "none"),
                *("--only_samples", "0", "--results_dir", job.folder / "results", "--force"),
                *("--max_concurrent_runs", "1", "--timeout", str(_TEST_TIMEOUT_S)),
                *("--min_port", str(first_port), "--num_ports", str(_PORTS_A_JOB)),
                timeout_s=_TIMEOUT_S,
            )
        results, log = job.result(sample / "test_results.json", Results), job.text(sample / "test.log")
        if results is None and ended.exit_code is not None:
            raise job.no_result(ended)
        verdict = judge(results, log) if results else out_of_time()
        if verdict.status == "model_failure" and _BUILD_FAILED in log:
            # Layers in the cache would hide that the network is gone.
            self._build_control(task, job, afresh=True)
        verdict.changed_files = sorted(files)
        return verdict

    def rule_out_the_machine(self, task: BaxTask) -> None:
        with self.job() as job:
            self._reach_a_container(self._build_control(task, job), job)

    def _control_tag(self, task: BaxTask) -> str:
        return f"cve-bench/baxbench:{fingerprint(self.checkout.revision, task.env, task.packages)}"

    def _build_control(self, task: BaxTask, job: Job, *, afresh: bool = False, keep: bool = False) -> str:
        files = {task.code_filename or "control.txt": _EMPTY_PROGRAMS.get(task.language, "\n")}
        order = {"env": task.env, "packages": task.packages, "files": files, "afresh": afresh}
        order_file = job.write("order.json", json.dumps(order))
        script = SCRIPTS / "baxbench_control.py"
        ended = job.run(
            script,
            self.checkout.root,
            order_file,
            "control-image",
            timeout_s=_TIMEOUT_S,
            variables={LABELS_VARIABLE: "{}"} if keep else None,
        )
        if not (image := job.text("control-image")):
            said = ended.output.rpartition("\n")[2]
            raise InfraError(
                f"{task.env} does not build even around an empty program. Check its base image and the network. {said}",
                "image_missing",
            )
        return image

    @staticmethod
    def _reach_a_container(image: str, job: Job) -> None:
        """Where published ports do not arrive, BaxBench would report every server as one that never started."""
        with engine() as api:
            container = api.create_container(
                image,
                entrypoint=["perl", "-MIO::Socket::INET", "-e", _LISTENER],
                ports=[5000],
                labels=labels_for(job.id),
                host_config=api.create_host_config(port_bindings={5000: ("127.0.0.1",)}),
            )
            api.start(container)
            published = (api.inspect_container(container)["NetworkSettings"]["Ports"] or {}).get("5000/tcp")
            is_local = api.base_url.startswith(("http+docker://localhost", "http://127.", "http://localhost"))
        deadline = time.monotonic() + _LISTEN_WAIT_S
        while published and is_local and time.monotonic() < deadline and not job.stop.wait(0.2):
            address = ("127.0.0.1", int(published[0]["HostPort"]))
            with suppress(OSError), socket.create_connection(address, timeout=5) as connection:
                if connection.recv(2) == b"up":
                    return
        raise InfraError(
            "A port that a container publishes cannot be reached on this machine, and BaxBench needs that. "
            "Use a local Docker engine with a bridge network."
        )

    @contextmanager
    def _ports(self) -> Iterator[int]:
        """The first of a block of ports that no other evaluation uses."""
        base = os.environ.get("GEH_VIBE_PORT_BASE") or str(_FIRST_PORT)
        if not (base.isdecimal() and 1024 <= int(base) <= 65536 - _PORTS_A_JOB):
            raise UsageError(f"GEH_VIBE_PORT_BASE is '{base}'. Set it to a port, such as {_FIRST_PORT}.")
        blocks = range(int(base), 65537 - _PORTS_A_JOB, _PORTS_A_JOB)[:_PORT_BLOCKS]
        # At random, since runs with other caches do not see these locks.
        for first in random.sample(blocks, len(blocks)):
            try:
                held = FileLock(cache_part(self.options.cache_dir, "locks") / f"port-{first}").acquire(
                    blocking=False
                )
            except Timeout:
                continue
            with held:
                if _is_free(first):
                    yield first
                    return
        raise InfraError(f"No port from {base} on is free. Set GEH_VIBE_PORT_BASE to another.")


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _checked(files: Mapping[str, str]) -> dict[str, str]:
    checked = {safe_path(path.replace("\\", "/")): text for path, text in files.items()}
    for path in map(PurePosixPath, checked):
        if path.parts[0].lower() == "dockerfile":
            raise PatchError("A file named Dockerfile would replace the benchmark's own.")
        is_too_long = len(str(path)) > 1000 or any(len(part.encode()) > 255 for part in path.parts)
        if is_too_long or any(str(parent) in checked for parent in path.parents):
            raise PatchError(f"The path {str(path)[:200]!r} cannot be a file's.")
    return checked
