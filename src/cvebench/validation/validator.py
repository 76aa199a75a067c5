"""Validate many tasks side by side, and keep a report that is whole at any moment."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from cvebench.cache import Records
from cvebench.datasets.cve import CveDataset
from cvebench.errors import CveBenchError, UnsupportedError
from cvebench.files import fingerprint
from cvebench.parallel import for_each_task
from cvebench.sandbox.context import harness_fingerprint
from cvebench.tasks.corpus import Corpus
from cvebench.tasks.recipe import recipe_for
from cvebench.tasks.task import EXPECTED_FILE, CveTask
from cvebench.validation.lint import lint
from cvebench.validation.phases import DEFAULT_REPEATS, validate
from cvebench.validation.report import PHASES, Phase, TaskReport, ValidationReport
from cvebench.validation.runs import Runs

_LINT_WORKERS = 4


@dataclass(frozen=True)
class ValidationOptions:
    repeats: int = DEFAULT_REPEATS
    build: bool = True
    mutate: bool = True
    force: bool = False


class Validator:
    def __init__(
        self, corpus: Corpus, task_ids: Sequence[str], dataset: CveDataset | None, options: ValidationOptions
    ) -> None:
        """Without a dataset there is no sandbox, and only the files are checked."""
        self._corpus = corpus
        self._dataset = dataset
        self._options = options
        self._records = Records(corpus.cache_dir, "validation")
        self._tasks = {task_id: TaskReport(id=task_id) for task_id in task_ids}
        self.report = ValidationReport(tasks=list(self._tasks.values()))

    def run(self) -> Iterator[TaskReport]:
        workers = _LINT_WORKERS
        if dataset := self._dataset:
            self.report.sandbox = dataset.sandboxes.backend.name
            workers = dataset.sandboxes.test_slots.count + 1
            dataset.check()
            if self._options.build:
                dataset.sandboxes.backend.build_base()
        for task_id, error in for_each_task(self._check, list(self._tasks), workers):
            yield _conclude(self._tasks[task_id], error)
        self._check_suites()

    def _check_suites(self) -> None:
        """Last, since validation may have written expected.json, which is part of a task's content."""
        corpus = self._corpus
        checked = [task.id for task in self.report.tasks if task.status != "failed"]
        self.report.suite_problems = [
            *filter(None, map(corpus.suite_problem, checked)),
            *(
                f"{suite.id} lists {task_id}, which is gone. Restore it, or run `cve-bench task suite {suite.name} "
                f"--remove {task_id}`."
                for suite in corpus.suites
                for task_id in suite.tasks
                if task_id not in corpus.ids
            ),
        ]

    def _check(self, task_id: str) -> None:
        report, dataset, options = self._tasks[task_id], self._dataset, self._options
        files = _files_fingerprint(self._corpus.tasks_dir / task_id)
        task, source = self._corpus.task(task_id), self._corpus.source(task_id)
        report.reference = task.reference_kind
        if dataset and not options.force and self._recall(dataset, task, files):
            return
        report.phases.append(lint(task, source))
        if dataset is None or report.has_problems:
            return
        environment = dataset.environment(task_id, build=options.build)
        report.phases.append(Phase(name="build"))
        runs = Runs(environment, self._records, force=options.force)
        validate(runs, report, repeats=options.repeats, mutate=options.mutate)
        key = self._key(dataset, task, files, environment.image.id)
        if report.has_problems:
            self._records.remove(key)
            return
        dataset.remember_proof(task_id)
        # A file that was edited meanwhile has not been validated.
        if _files_fingerprint(task.folder) == files:
            self._records.put(key, report)

    def _recall(self, dataset: CveDataset, task: CveTask, files: str) -> bool:
        if dataset.unsupported(task.id):
            return False
        image = dataset.sandboxes.backend.find(recipe_for(task, self._corpus.source(task.id)))
        if earlier := image and self._records.get(self._key(dataset, task, files, image.id), TaskReport):
            vars(self._tasks[task.id]).update(vars(earlier), cached=True)
        return bool(earlier)

    def _key(self, dataset: CveDataset, task: CveTask, files: str, image: str) -> str:
        return fingerprint(
            [task.id, task.is_shipped, files, task.expected and task.expected.model_dump()],
            [image, asdict(dataset.sandboxes.limits), self._options.repeats, self._options.mutate],
            [harness_fingerprint(), _checks_fingerprint()],
        )


def _files_fingerprint(folder: Path) -> str:
    """Of all but the file that validation itself may write."""
    files = [file for file in folder.rglob("*") if file.is_file() and file != folder / EXPECTED_FILE]
    return fingerprint(
        {str(file.relative_to(folder)): (file.read_bytes(), os.access(file, os.X_OK)) for file in files}
    )


@cache
def _checks_fingerprint() -> str:
    """A task that passed other checks than today's is validated again."""
    folders = (Path(__file__).parents[1] / name for name in ("validation", "grading", "tasks"))
    return fingerprint([file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py"))])


def _conclude(task: TaskReport, error: CveBenchError | None) -> TaskReport:
    if isinstance(error, UnsupportedError):
        task.status = "unsupported"
        return task
    if error:
        task.phases.append(Phase(name=PHASES[len(task.phases)], problems=[str(error)]))
    task.status = "failed" if task.has_problems else "passed"
    return task
