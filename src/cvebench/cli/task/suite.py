"""Freeze tasks as a suite, or as its next version."""

import logging
from argparse import ArgumentParser, Namespace

from cvebench.cli import options
from cvebench.errors import UsageError
from cvebench.tasks.selection import select_tasks
from cvebench.tasks.suites import write_suite

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", type=str.lower, help="without the version")
    parser.add_argument("--add", nargs="+", action="extend", default=[], metavar="ID")
    parser.add_argument("--remove", nargs="+", action="extend", default=[], metavar="ID")


def execute(arguments: Namespace) -> int:
    corpus = options.setup_of(arguments).corpus
    earlier = next((suite for suite in corpus.suites if suite.name == arguments.name), None)
    task_ids = set(earlier.tasks if earlier else ())
    if arguments.remove:
        task_ids -= set(select_tasks(sorted(task_ids), arguments.remove))
    if arguments.add:
        task_ids |= set(select_tasks(corpus.ids, arguments.add))
    if not task_ids:
        raise UsageError(f"The suite {arguments.name} would have no task. Name some with --add.")
    if gone := sorted(task_ids - set(corpus.ids)):
        raise UsageError(
            f"{gone[0]} is no longer in {corpus.tasks_dir}. Restore it, or pass --remove {gone[0]}."
        )
    tasks = [corpus.task(task_id) for task_id in sorted(task_ids)]
    if unfrozen := [task.id for task in tasks if task.expected is None]:
        raise UsageError(f"{unfrozen[0]} has no expected.json. Run `cve-bench validate` on it first.")
    suite = write_suite(corpus.tasks_dir, arguments.name, {task.id: task.content_hash for task in tasks})
    log.info(
        "%s, of %d task(s), is %s.", suite.id, len(tasks), "unchanged" if suite == earlier else "written"
    )
    return 0
