"""A folder of tasks, and their sources. No sandbox is needed for these."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from cvebench.errors import UsageError
from cvebench.results.coverage import describe_coverage
from cvebench.tasks.own_prompts import own_prompt
from cvebench.tasks.selection import select_tasks
from cvebench.tasks.source import Source
from cvebench.tasks.suites import Suite, find_suite, read_suites
from cvebench.tasks.task import PROMPT_TYPES, CveTask, find_task_ids


class Corpus:
    """A task is read when it is first needed, so a broken one does not stand in the way of the others."""

    def __init__(self, tasks_dir: Path, cache_dir: Path) -> None:
        self.tasks_dir = tasks_dir
        self.cache_dir = cache_dir
        self._tasks: dict[str, CveTask] = {}
        self._sources: dict[str, Source] = {}
        self.templates: dict[str, str] = {}
        """Prompt types of the user's own, by name."""

    @cached_property
    def ids(self) -> list[str]:
        return find_task_ids(self.tasks_dir)

    def task(self, task_id: str) -> CveTask:
        return self._tasks.get(task_id) or self._tasks.setdefault(task_id, CveTask(self.tasks_dir / task_id))

    def find(self, name: str) -> CveTask:
        """By an id as a user typed it."""
        return self.task(select_tasks(self.ids, [name])[0])

    @cached_property
    def suites(self) -> list[Suite]:
        return read_suites(self.tasks_dir)

    def listing_suite(self, task_id: str) -> Suite | None:
        return next((suite for suite in self.suites if task_id in suite.tasks), None)

    def suite_of(self, task_id: str) -> Suite | None:
        """A task that has changed since it was listed is in no suite."""
        suite = self.listing_suite(task_id)
        return suite if suite and suite.tasks[task_id] == self.task(task_id).content_hash else None

    def suite_problem(self, task_id: str) -> str | None:
        if (suite := self.listing_suite(task_id)) is None or self.suite_of(task_id):
            return None
        return (
            f"{task_id} has changed since {suite.id}, so its results are in no suite. Undo the change, or make the "
            f"next version with `cve-bench task suite {suite.name}`."
        )

    def coverage(self, task_ids: Sequence[str]) -> str:
        """Such as "3 of 53 tasks of core-2"."""
        parts = [
            describe_coverage(count, suite.id, len(suite.tasks))
            for suite in self.suites
            if (count := len(suite.tasks.keys() & set(task_ids)))
        ]
        if rest := sum(self.listing_suite(task_id) is None for task_id in task_ids):
            parts.append(f"{describe_coverage(rest)} in no suite")
        return "; ".join(parts) or describe_coverage(0)

    def select(
        self, task_ids: Sequence[str] | None, suites: Sequence[str] | None, limit: int | None = None
    ) -> list[str]:
        """With both, the named tasks, which must be in those suites."""
        chosen = select_tasks(self.ids, task_ids)
        if not suites:
            return chosen[:limit]
        found = [find_suite(self.suites, name) for name in suites]
        listed = {task_id: suite.id for suite in found for task_id in suite.tasks}
        if task_ids and (outside := [task_id for task_id in chosen if task_id not in listed]):
            raise UsageError(
                f"{outside[0]} is not in {' or '.join(suites)}. Leave out --suite, or that task."
            )
        if not task_ids and (gone := sorted(listed.keys() - set(chosen))):
            raise UsageError(
                f"{listed[gone[0]]} lists {gone[0]}, which is not in {self.tasks_dir}. Restore it, or use --task."
            )
        return [task_id for task_id in chosen if task_id in listed][:limit]

    def has_prompt(self, task_id: str, prompt_type: str) -> bool:
        if prompt_type in PROMPT_TYPES:
            return prompt_type in self.task(task_id).prompt_types
        return own_prompt(self.task(task_id), prompt_type, self.templates.get(prompt_type)) is not None

    def prompt(self, task_id: str, prompt_type: str) -> str:
        task, template = self.task(task_id), self.templates.get(prompt_type)
        return (template and own_prompt(task, prompt_type, template)) or task.prompt(prompt_type)

    def source(self, task_id: str) -> Source:
        task = self.task(task_id)
        return self._sources.setdefault(
            task_id, Source(task.meta, task.folder, self.cache_dir, task.reference)
        )
