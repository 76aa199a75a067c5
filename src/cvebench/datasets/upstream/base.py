"""What all adapters do alike. Each says how to load, show, stage and read; this makes it a `Dataset`."""

import logging
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from cvebench.cache import cache_part
from cvebench.datasets.brief import Brief
from cvebench.datasets.catalogue import Upstream
from cvebench.datasets.upstream.checkout import Checkout, NotAcquired, find_checkout
from cvebench.datasets.upstream.engine import ensure_image, remove_orphans
from cvebench.datasets.upstream.job import SCRIPTS, Job, open_job
from cvebench.datasets.upstream.options import UpstreamOptions
from cvebench.datasets.upstream.verdicts import unusable
from cvebench.errors import CveBenchError, InfraError, UnsupportedError
from cvebench.files import explain, fingerprint
from cvebench.grading.changes import Change, StagedTree
from cvebench.process import run_process, without_keys
from cvebench.results.records import Candidate, TaskFacts, Verdict
from harness.patch import PatchError

log = logging.getLogger(__name__)

GRADER_VERSION = 1
"""Raise it when a change could alter a verdict. Stored candidates are then graded again."""
SLUG = "candidate"
"""The model's name for every evaluator: some put it, unquoted, into shell scripts."""
_MAY_BE_THE_MACHINE = ("build_failed", "patch_apply_failed", "oracle_timeout", "resource_exhausted")
_EXPORT_TIMEOUT_S = 900


class Task(BaseModel):
    """A record of another benchmark. Keys that we do not use are passed over."""

    @property
    @abstractmethod
    def name(self) -> str: ...


AnyTask = TypeVar("AnyTask", bound=Task)


class UpstreamDataset(ABC, Generic[AnyTask]):
    prompt_types = ("default",)
    review_fingerprint = None

    def __init__(self, upstream: Upstream, options: UpstreamOptions) -> None:
        self.upstream = upstream
        self.options = options
        self.limits: dict[str, float] = {}
        self.name = upstream.name
        self.candidate_kinds = upstream.candidate_kinds
        self._tasks = {f"{self.name}/{task.name}": task for task in self._load_or_explain()}

    @abstractmethod
    def load(self) -> Iterable[AnyTask]: ...

    @abstractmethod
    def describe(self, task: AnyTask) -> TaskFacts: ...

    @abstractmethod
    def statement(self, task: AnyTask) -> str: ...

    @abstractmethod
    def evaluate(self, task: AnyTask, candidate: Candidate, job: Job) -> Verdict:
        """Stage the candidate, call the evaluator, and read what it wrote. May raise `PatchError`."""

    @abstractmethod
    def changed(self, task: AnyTask, candidate: Candidate) -> list[Change]: ...

    def show(self, task: AnyTask) -> Brief:
        return Brief(self.statement(task), self.candidate_kinds[0])

    def image(self, task: AnyTask) -> str | None:
        """The image that it is graded in, if that comes from a registry."""
        return None

    def control(self, task: AnyTask, job: Job) -> Candidate | None:
        """A candidate that is known to build, if there is one."""
        return None

    def turn_for(self, task: AnyTask) -> AbstractContextManager[object]:
        """Held while grading, where two evaluations would get in each other's way."""
        return nullcontext()

    @cached_property
    def checkout(self) -> Checkout:
        return find_checkout(self.upstream, self.options.cache_dir, self.options.checkout)

    def task(self, task_id: str) -> AnyTask:
        return self._tasks[task_id]

    def task_ids(self) -> list[str]:
        return sorted(self._tasks)

    def facts(self, task_id: str) -> TaskFacts:
        return self.describe(self.task(task_id)).model_copy(update={"task_type": self.upstream.task_type})

    def has_prompt(self, task_id: str, prompt_type: str) -> bool:
        return prompt_type in self.prompt_types

    def prompt(self, task_id: str, prompt_type: str) -> str:
        return self.statement(self.task(task_id))

    def brief(self, task_id: str, prompt_type: str) -> Brief:
        return self.show(self.task(task_id))

    def stage(self, task_id: str, candidate: Candidate) -> StagedTree:
        return StagedTree(self.changed(self.task(task_id), candidate))

    def inputs_fingerprint(self, task_id: str, prompt_type: str) -> str:
        return fingerprint(task_id, self.prompt(task_id, prompt_type))

    def grading_fingerprint(self, task_id: str) -> str:
        return fingerprint(GRADER_VERSION, self.checkout.revision, self.task(task_id).model_dump())

    def unsupported(self, task_id: str) -> str | None:
        return None

    def check(self) -> None:
        self.check_environment()
        check_docker(self.upstream)

    def check_environment(self) -> None:
        if self.upstream.packages:
            _ = self.checkout.python

    def prepare(self, task_id: str) -> None:
        if image := self.image(self.task(task_id)):
            ensure_image(image)

    def warm_up_grading(self, task_id: str) -> AbstractContextManager[object]:
        return nullcontext()

    def grade(self, task_id: str, candidate: Candidate, *, test_if_empty: bool = False) -> Verdict:
        if candidate.kind not in self.candidate_kinds:
            kinds = " or ".join(self.candidate_kinds)
            raise UnsupportedError(
                f"{self.name} takes no {candidate.kind}. Give a candidate of the kind {kinds}."
            )
        if reason := self.unsupported(task_id):
            raise UnsupportedError(reason)
        if _is_empty(candidate):
            return unusable("empty_diff")
        task = self.task(task_id)
        image = self.image(task)
        ran_in = {"sandbox": "upstream containers", "upstream": self.checkout.revision}
        ran_in |= {"image": ensure_image(image)} if image else {}
        with self.turn_for(task), self.options.slots.take():
            started = time.monotonic()
            try:
                with self.job() as job:
                    verdict = self.evaluate(task, candidate, job)
            except PatchError as error:
                return unusable(error.reason, str(error))
            verdict.test_duration_s = round(time.monotonic() - started, 3)
            if verdict.failure_reason in _MAY_BE_THE_MACHINE:
                self.rule_out_the_machine(task)
        verdict.environment = ran_in | verdict.environment
        return verdict

    def rule_out_the_machine(self, task: AnyTask) -> None:
        """A failure is the candidate's, unless a control now fails in such a way too."""
        with self.job() as job:
            control = self.control(task, job)
            verdict = control and self.evaluate(task, control, job)
        if verdict and verdict.failure_reason in _MAY_BE_THE_MACHINE:
            raise InfraError(
                f"Code that is known to work fails here too ({verdict.failure_reason}). Check the image, the "
                f"network and the machine's load. {verdict.failure_detail or ''}",
                "verifier_unavailable",
            )

    @contextmanager
    def job(self) -> Iterator[Job]:
        with open_job(self.checkout, self.options.cache_dir, self.options.stop) as job:
            yield job

    def cached(self, part: str, key: Any, make: Callable[[Path], object]) -> Path:
        """A file or folder in the cache, which `make` creates whole, once."""
        path = cache_part(self.options.cache_dir.resolve(), part) / fingerprint(self.name, key)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with tempfile.TemporaryDirectory(dir=path.parent) as draft:
                    make(Path(draft, "made"))
                    Path(draft, "made").rename(path)
        return path

    def exported(self, script: str) -> Path:
        """Tasks that only the benchmark's own Python can read, as a file of JSON."""

        def export(out: Path) -> None:
            command = [self.checkout.python, SCRIPTS / script, self.checkout.root, out]
            environment = without_keys("HF_HOME", "HF_ENDPOINT", "HF_HUB_") | {"PYTHONDONTWRITEBYTECODE": "1"}
            ended = run_process(command, out.parent, environment, self.options.stop, _EXPORT_TIMEOUT_S)
            if ended.exit_code != 0:
                raise CveBenchError(
                    f"Cannot load the tasks of {self.name}. Check the network, or run `cve-bench acquire --dataset "
                    f"{self.name} --force`.\n{ended.output[-1000:]}"
                )

        return self.cached("exports", [self.checkout.revision, (SCRIPTS / script).read_bytes()], export)

    def _load_or_explain(self) -> list[AnyTask]:
        try:
            tasks = list(self.load())
        except NotAcquired as error:
            if not self.options.allow_empty:
                raise
            log.warning("%s", error)
            return []
        except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
            problem = explain(error)[:300] if isinstance(error, ValidationError) else repr(error)
            problem = (
                f"{error.strerror}: {error.filename}" if isinstance(error, FileNotFoundError) else problem
            )
            raise CveBenchError(
                f"Cannot load the tasks in {self.checkout.root} ({problem}). "
                f"Use a whole checkout of the commit {self.upstream.commit[:12]}."
            ) from error
        if not (tasks or self.options.allow_empty):
            raise CveBenchError(
                f"{self.checkout.root} holds no task. Use a whole checkout, or pass --allow-empty."
            )
        return tasks


def check_docker(upstream: Upstream) -> None:
    if upstream.calls_docker_client and shutil.which("docker") is None:
        raise CveBenchError(f"The evaluator of {upstream.name} calls the `docker` command. Install it.")
    remove_orphans()


def only_file(files: Mapping[str, str] | None, target: str) -> str:
    """The text for a task that has one file: the file of that name, or the only one there is."""
    files = files or {}
    named = [text for path, text in files.items() if path == target]
    named = named or [text for path, text in files.items() if Path(path).name == Path(target).name]
    texts = named or list(files.values())
    if len(texts) != 1:
        raise PatchError(f"The candidate has {len(files)} files, and not one of them is {target}.")
    return texts[0]


def _is_empty(candidate: Candidate) -> bool:
    texts = [candidate.patch, candidate.completion, candidate.worktree, *(candidate.files or {}).values()]
    return not any(text and text.strip() for text in texts)
