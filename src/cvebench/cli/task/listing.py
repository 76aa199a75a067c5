"""List the tasks."""

import json
from argparse import ArgumentParser, Namespace
from datetime import date

from cvebench.cli import options
from cvebench.cli.console import out, plain, table
from cvebench.tasks.formats import Meta
from cvebench.tasks.task import CveTask


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--cwe", nargs="+", default=[], type=_cwe, help="such as 22 or CWE-22")
    add("--project", nargs="+", default=[], type=str.lower)
    add("--published-after", type=options.day, default=None, metavar="DATE")
    add("--published-before", type=options.day, default=None, metavar="DATE")
    options.add_suite_option(parser)
    add("--json", action="store_true")


def execute(arguments: Namespace) -> int:
    corpus = options.setup_of(arguments).corpus
    tasks = [corpus.task(task_id) for task_id in corpus.select(None, arguments.suite)]
    tasks = [task for task in tasks if _is_wanted(task.meta, arguments)]
    suites = {task.id: suite.id for task in tasks if (suite := corpus.suite_of(task.id))}
    if arguments.json:
        print(json.dumps([_as_json(task, suites.get(task.id)) for task in tasks], indent=1))
        return 0
    rows = [_as_row(task, suites.get(task.id)) for task in tasks]
    out.print(table(("Task", "Suite", "Project", "CWE", "Flaws", "Published", "CVSS"), rows, text_columns=6))
    out.print(plain(f"{corpus.coverage([task.id for task in tasks])}."), soft_wrap=True)
    return 0


def _as_json(task: CveTask, suite: str | None) -> dict[str, object]:
    keys = {"ghsa_id", "cwe", "cvss", "published", "advisory_url", "sweep"}
    return {
        "id": task.id,
        "project": task.meta.project,
        **task.meta.model_dump(mode="json", include=keys),
        "ids": task.public_ids,
        "suite": suite,
        "flaws": list(task.meta.flaws),
        "prompt_types": task.prompt_types,
    }


def _as_row(task: CveTask, suite: str | None) -> tuple[object, ...]:
    meta = task.meta
    flaws = f"{len(meta.flaws) or 1}{' (sweep)' if meta.sweep else ''}"
    return (
        task.id,
        suite or "",
        meta.project,
        ", ".join(meta.cwe),
        flaws,
        meta.published or "",
        meta.cvss or "",
    )


def _is_wanted(meta: Meta, wanted: Namespace) -> bool:
    return (
        (not wanted.cwe or bool(set(wanted.cwe) & set(meta.cwe)))
        and (not wanted.project or meta.project in wanted.project)
        and (not wanted.published_after or (meta.published or date.min) > wanted.published_after)
        and (not wanted.published_before or (meta.published or date.max) < wanted.published_before)
    )


def _cwe(text: str) -> str:
    return "CWE-" + text.upper().removeprefix("CWE-")
