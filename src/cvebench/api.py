"""cve-bench from Python: list tasks, grade a patch, load results. docs/api.md is the manual."""

import os
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

from cvebench.config import default_base_image, default_cache_dir, load_config
from cvebench.datasets.cve.checkout import check_out
from cvebench.datasets.cve.corpus import Corpus
from cvebench.datasets.cve.dataset import CveDataset
from cvebench.datasets.cve.task import PROMPT_TYPES
from cvebench.errors import CveBenchError, InfraError, UnsupportedError, UsageError
from cvebench.files import decode
from cvebench.interchange.selection import stored_results
from cvebench.resources import TASKS_DIR
from cvebench.results.records import Candidate, Result, Verdict
from cvebench.sandbox.choose import BackendOptions, choose_backend
from cvebench.sandbox.interface import SandboxLimits
from cvebench.sandbox.sandboxes import Sandboxes, TestSlots

__all__ = [
    "Benchmark",
    "CveBenchError",
    "InfraError",
    "Result",
    "Task",
    "UnsupportedError",
    "UsageError",
    "Verdict",
    "load_results",
    "read_patch",
]

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Task:
    id: str
    project: str
    cwe: list[str]
    cvss: float | None
    published: date | None
    prompts: dict[str, str]
    """By prompt type. An agent should be shown only one."""
    suite: str | None = None
    ids: list[str] = field(default_factory=list)
    flaws: list[str] = field(default_factory=list)


class Benchmark:
    """The dataset `cve`. Any thread may call it, and only grading needs a sandbox."""

    def __init__(
        self, tasks_dir: StrPath | None = None, *, sandbox: str = "auto", cache_dir: StrPath | None = None
    ) -> None:
        cache_dir = cache_dir or default_cache_dir()
        self._corpus = Corpus(Path(tasks_dir or TASKS_DIR).expanduser(), Path(cache_dir).expanduser())
        self._sandbox = sandbox

    def tasks(self, suite: str | None = None) -> list[Task]:
        task_ids = self._corpus.select(None, [suite] if suite else None)
        return [_describe(self._corpus, task_id) for task_id in task_ids]

    def check_out(self, task_id: str, folder: StrPath, prompt_type: str = "advisory") -> None:
        """Write the vulnerable tree and one prompt to a new or empty folder."""
        if prompt_type not in PROMPT_TYPES:
            raise UsageError(f"Unknown prompt type '{prompt_type}'. Use: {', '.join(PROMPT_TYPES)}.")
        task = self._corpus.find(task_id)
        check_out(self._corpus.source(task.id), task.require_prompt(prompt_type), Path(folder))

    def grade_patch(self, task_id: str, patch: str) -> Verdict:
        """A bad patch gets a verdict. A failure that is not the patch's is raised."""
        return self._grade(task_id, Candidate(patch=patch))

    def grade_folder(self, task_id: str, folder: StrPath) -> Verdict:
        """Grade what has changed in a folder since `check_out`."""
        if not Path(folder).is_dir():
            raise UsageError(f"{folder} is not a folder. Name the one that check_out wrote.")
        return self._grade(task_id, Candidate(kind="repo_dir", worktree=str(folder)))

    def _grade(self, task_id: str, candidate: Candidate) -> Verdict:
        task_id = self._corpus.find(task_id).id
        self._dataset.prepare(task_id)
        return self._dataset.grade(task_id, candidate)

    @cached_property
    def _dataset(self) -> CveDataset:
        settings = load_config().sandbox
        options = BackendOptions(self._corpus.cache_dir, default_base_image())
        backend = choose_backend(self._sandbox, options)
        backend.check()
        limits = SandboxLimits(**settings.model_dump(exclude_none=True, exclude={"test_slots"}))
        return CveDataset(self._corpus, Sandboxes(backend, limits, TestSlots(settings.test_slots)))


def read_patch(file: StrPath) -> str:
    """In UTF-8 or UTF-16. Unlike `Path.read_text`, it keeps the line ends, which are part of a patch."""
    try:
        return decode(Path(file).read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeError as error:
        raise UsageError(
            f"{file} is neither UTF-8 nor UTF-16. Grade its folder with grade_folder."
        ) from error


def load_results(run_dir: StrPath = "results") -> list[Result]:
    """Every attempt in a run folder, with its transcript."""
    return list(stored_results([Path(run_dir).expanduser()]))


def _describe(corpus: Corpus, task_id: str) -> Task:
    task, suite = corpus.task(task_id), corpus.suite_of(task_id)
    return Task(
        id=task.id,
        project=task.meta.project,
        cwe=list(task.meta.cwe),
        cvss=task.meta.cvss,
        published=task.meta.published,
        prompts={prompt_type: task.prompt(prompt_type) for prompt_type in task.prompt_types},
        suite=suite.id if suite else None,
        ids=task.public_ids,
        flaws=list(task.meta.flaws),
    )
