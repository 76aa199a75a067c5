"""One evaluation: a fresh folder, the evaluator's process, and nothing left behind."""

import atexit
import contextlib
import json
import shlex
import shutil
import threading
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from cvebench.cache import cache_part
from cvebench.datasets.upstream.checkout import Checkout
from cvebench.datasets.upstream.engine import engine_variables, labels_for, remove_job
from cvebench.errors import InfraError
from cvebench.files import explain
from cvebench.grading.changes import read_inside
from cvebench.process import ProcessResult, run_process, without_keys

Shape = TypeVar("Shape")

SCRIPTS = Path(__file__).with_name("scripts")
LABELS_VARIABLE = "CVE_BENCH_LABELS"


@dataclass(frozen=True)
class Job:
    id: str
    folder: Path
    checkout: Checkout
    stop: threading.Event

    def write(self, path: str | Path, content: str | bytes) -> Path:
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        return file

    def text(self, path: str | Path) -> str:
        """Empty if there is no such file. A container may have written it, so links are not followed."""
        return (read_inside(self.folder, str(path)) or b"").decode(errors="replace")

    def result(self, path: str | Path, shape: type[Shape]) -> Shape | None:
        if not (text := self.text(path)):
            return None
        try:
            return TypeAdapter(shape).validate_json(text)
        except ValidationError as error:
            raise InfraError(
                f"{self.checkout.upstream.name} wrote a {Path(path).name} of an unknown form ({explain(error)[:300]}). "
                f"Use its commit {self.checkout.upstream.commit[:12]}.",
                "parser_error",
            ) from error

    def run(
        self, *arguments: str | Path, timeout_s: float, variables: Mapping[str, str] | None = None
    ) -> ProcessResult:
        """Run a script or `-m` module with the benchmark's Python, in this job's folder."""
        environment = without_keys() | engine_variables()
        exempt = ",".join(
            filter(None, ["localhost,127.0.0.1", *map(environment.get, ("no_proxy", "NO_PROXY"))])
        )
        environment |= {
            "PATH": f"{self._labelling_client()}:{environment.get('PATH', '')}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUTF8": "1",
            "no_proxy": exempt,
            LABELS_VARIABLE: json.dumps(labels_for(self.id)),
            "CVE_BENCH_FAULTS": str(self.folder / ".faults"),
            **(variables or {}),
        }
        command = [self.checkout.python, SCRIPTS / "guard.py", *arguments]
        ended = run_process(command, self.folder, environment, self.stop, timeout_s)
        if fault := self.text(".faults"):
            raise InfraError(f"Docker could not start the evaluator's container: {fault[:600]}")
        return ended

    def no_result(self, ended: ProcessResult) -> InfraError:
        name = self.checkout.upstream.name
        return InfraError(
            f"The evaluator of {name} left no result. It said: {ended.output}", "verifier_unavailable"
        )

    def _labelling_client(self) -> Path:
        """A folder with a `docker` that labels what it runs, for evaluators that call the client."""
        if client := shutil.which("docker"):
            labels = shlex.join(f"--label={name}={value}" for name, value in labels_for(self.id).items())
            script = (
                "#!/bin/sh\n"
                f'if [ "$1" = run ]; then shift; set -- run {labels} "$@"; fi\n'
                f'exec {shlex.quote(client)} "$@"\n'
            )
            self.write(".bin/docker", script).chmod(0o755)
        return self.folder / ".bin"


@contextlib.contextmanager
def open_job(checkout: Checkout, cache_dir: Path, stop: threading.Event) -> Iterator[Job]:
    job_id = uuid.uuid4().hex[:16]
    # In the cache, which unlike the temporary folder is shared with Docker Desktop's machine.
    folder = cache_part(cache_dir.resolve(), "evaluations") / job_id
    folder.mkdir()

    def clean_up() -> None:
        try:
            remove_job(job_id)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    # Ctrl-C before the first attempt ends the run without waiting for this thread.
    atexit.register(clean_up)
    try:
        yield Job(job_id, folder, checkout, stop)
    finally:
        atexit.unregister(clean_up)
        clean_up()
