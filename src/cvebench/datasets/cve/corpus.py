"""A folder of tasks, and their sources. No sandbox is needed for these."""

from functools import cached_property
from pathlib import Path

from cvebench.datasets.cve.source import Source
from cvebench.datasets.cve.task import CveTask, find_task_ids
from cvebench.datasets.interface import select_tasks


class Corpus:
    """A task is read when it is first needed, so a broken one does not stand in the way of the others."""

    def __init__(self, tasks_dir: Path, cache_dir: Path) -> None:
        self.tasks_dir = tasks_dir
        self.cache_dir = cache_dir
        self._tasks: dict[str, CveTask] = {}
        self._sources: dict[str, Source] = {}

    @cached_property
    def ids(self) -> list[str]:
        return find_task_ids(self.tasks_dir)

    def task(self, task_id: str) -> CveTask:
        return self._tasks.get(task_id) or self._tasks.setdefault(task_id, CveTask(self.tasks_dir / task_id))

    def find(self, name: str) -> CveTask:
        """By an id as a user typed it."""
        return self.task(select_tasks(self.ids, [name])[0])

    def source(self, task_id: str) -> Source:
        task = self.task(task_id)
        return self._sources.setdefault(
            task_id, Source(task.meta, task.folder, self.cache_dir, task.reference)
        )
