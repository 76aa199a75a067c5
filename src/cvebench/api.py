"""cve-bench from Python: list tasks, run models, grade a patch, load results. docs/api.md is the manual."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cvebench.datasets.cve import CveDataset
from cvebench.errors import CveBenchError, InfraError, UnsupportedError, UsageError
from cvebench.files import decode, explain
from cvebench.interchange.selection import whole_rows
from cvebench.report.writer import PAGE
from cvebench.results.index import read_result
from cvebench.results.records import Candidate, Result, Verdict
from cvebench.runner.schedule import Ended
from cvebench.tasks.checkout import check_out
from cvebench.tasks.corpus import Corpus
from cvebench.tasks.task import PROMPT_TYPES
from cvebench.wiring import lifecycle
from cvebench.wiring.opening import open_run, plan_models
from cvebench.wiring.options import ModelOptions, RunOptions
from cvebench.wiring.setup import Setup

__all__ = [
    "Benchmark",
    "CveBenchError",
    "InfraError",
    "Progress",
    "Result",
    "RunSummary",
    "Task",
    "UnsupportedError",
    "UsageError",
    "Verdict",
    "load_results",
    "read_patch",
]

log = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]
Names = str | Sequence[str]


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


@dataclass(frozen=True)
class Progress:
    """An attempt has ended, with a result or with the reason why it has none yet."""

    done: int
    total: int
    result: Result | None
    pending_because: str | None
    spent_usd: float
    """The run folder's whole ledger."""


@dataclass(frozen=True)
class RunSummary:
    results: list[Result]
    """Those in the run's scope, of this call and of earlier ones. Stale ones are not among them."""
    pending: dict[str, int]
    """Attempts without a result, by cause."""
    stale: int
    spent_usd: float
    report: Path

    @property
    def is_complete(self) -> bool:
        """Whether `cve-bench run` would exit with 0."""
        return not (self.pending or self.stale or any(one.status == "infra_failure" for one in self.results))


class Benchmark:
    """The dataset `cve`. Any thread may call it, and only running and grading need a sandbox."""

    def __init__(
        self, tasks_dir: StrPath | None = None, *, sandbox: str = "auto", cache_dir: StrPath | None = None
    ) -> None:
        given = {"tasks_dir": tasks_dir, "cache_dir": cache_dir}
        folders: dict[str, Any] = {
            name: Path(folder).expanduser() for name, folder in given.items() if folder
        }
        # As on the command line, a run folder's own sandbox comes before `auto`.
        self._setup = Setup(**folders, sandbox=None if sandbox == "auto" else sandbox)
        self._corpus = self._setup.corpus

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

    def run(
        self,
        models: Names,
        *,
        tasks: Names | None = None,
        suite: Names | None = None,
        limit: int | None = None,
        prompt_types: Names | None = None,
        trials: int = 1,
        agent: str | None = None,
        run_dir: StrPath = "results",
        budget_usd: float | None = None,
        concurrency: int | None = None,
        provider_concurrency: Mapping[str, int] | None = None,
        max_turns: int | None = None,
        max_tokens: int | None = None,
        effort: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        system_prompt: StrPath | None = None,
        label: str | None = None,
        agent_command: str | None = None,
        agent_files: StrPath | None = None,
        agent_timeout_s: float | None = None,
        rerun_stale: bool = False,
        semgrep_config: StrPath | None = None,
        on_progress: Callable[[Progress], object] | None = None,
    ) -> RunSummary:
        """Do what `cve-bench run` does. `on_progress` is called on this thread as each attempt ends."""
        for name, names in {
            "models": models,
            "tasks": tasks,
            "suite": suite,
            "prompt_types": prompt_types,
        }.items():
            # An empty list must not stand for all, since this spends money.
            if not names and (names is not None or name == "models"):
                raise UsageError(f"`{name}` is empty. Name at least one.")
        try:
            options = RunOptions(
                task=_listed(tasks),
                suite=_listed(suite),
                limit=limit,
                run_dir=Path(run_dir).expanduser(),
                concurrency=concurrency,
                semgrep_config=os.fspath(semgrep_config) if semgrep_config else None,
            )
            chosen = ModelOptions(
                model=_listed(models),
                agent=agent,
                prompt_type=_listed(prompt_types),
                trials=trials,
                budget=budget_usd,
                provider_concurrency=list((provider_concurrency or {}).items()),
                max_turns=max_turns,
                max_tokens=max_tokens,
                effort=effort,
                temperature=temperature,
                top_p=top_p,
                seed=seed,
                system_prompt=Path(system_prompt).expanduser() if system_prompt else None,
                label=label,
                agent_command=agent_command,
                agent_files=Path(agent_files).expanduser() if agent_files else None,
                agent_timeout=agent_timeout_s,
                rerun_stale=rerun_stale,
            )
        except ValidationError as error:
            raise UsageError(f"{explain(error)}.") from error
        # Afresh, so that it sees the tasks and settings as they are now.
        run = open_run(Setup(**self._setup.model_dump()), options, chosen)
        plan, done = plan_models(run, options, chosen), count(1)

        def tell(ended: Ended) -> None:
            if on_progress:
                result = read_result(run.folder.path / ended.row.file) if ended.row else None
                spent_usd = run.ledger.total_usd
                on_progress(Progress(next(done), len(plan.todo), result, ended.pending_because, spent_usd))

        outcome = lifecycle.carry_out(run, plan, nullcontext(tell))
        for warning in lifecycle.update_report(run.folder, has_changed=bool(plan.todo)):
            log.warning("%s", warning)
        rows = sorted(outcome.rows, key=lambda row: row.identity)
        return RunSummary(
            results=[read_result(run.folder.path / row.file) for row in rows],
            pending=dict(outcome.pending),
            stale=len(plan.stale),
            spent_usd=run.ledger.total_usd,
            report=run.folder.path / PAGE,
        )

    def _grade(self, task_id: str, candidate: Candidate) -> Verdict:
        task_id = self._corpus.find(task_id).id
        self._dataset.prepare(task_id)
        return self._dataset.grade(task_id, candidate)

    @cached_property
    def _dataset(self) -> CveDataset:
        dataset = self._setup.open_cve_dataset()
        dataset.check()
        return dataset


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
    folder = Path(run_dir).expanduser()
    return [read_result(folder / row.file) for row in whole_rows(folder)]


def _listed(names: Names | None) -> list[str] | None:
    if names is None:
        return None
    return list(map(str, [names] if isinstance(names, str | os.PathLike) else names))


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
