"""`cve-bench validate`"""

import logging
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from rich.live import Live
from rich.table import Table
from rich.text import Text

from cvebench.cli import options
from cvebench.cli.console import err, out, plain, table
from cvebench.files import write_atomically
from cvebench.validation.phases import DEFAULT_REPEATS
from cvebench.validation.report import PHASES, TaskReport, ValidationReport
from cvebench.validation.validator import ValidationOptions, Validator
from cvebench.wiring import values

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_task_option(parser)
    add("--skip-build", action="store_true", help="fail a task that is not built, instead of building it")
    add("--lint-only", action="store_true", help="check the files alone; needs no sandbox")
    add("--skip-mutation", action="store_true", help="leave out the slowest phase, while you write a task")
    add("--force", action="store_true", help="run everything again, even what has not changed")
    add(
        "--repeats",
        type=values.count,
        default=DEFAULT_REPEATS,
        metavar="N",
        help="runs of the reference fix, to find flaky tests (default: %(default)s)",
    )
    add(
        "--json",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write the outcome here (default: standard output)",
    )
    options.add_sandbox_options(parser)
    options.add_corpus_options(parser)


def execute(arguments: Namespace) -> int:
    setup = options.setup_of(arguments)
    corpus = setup.corpus
    task_ids = corpus.select(arguments.task, arguments.suite)
    dataset = None if arguments.lint_only else setup.open_cve_dataset()
    chosen = ValidationOptions(
        arguments.repeats, not arguments.skip_build, not arguments.skip_mutation, arguments.force
    )
    validator = Validator(corpus, task_ids, dataset, chosen)
    phases = PHASES[:1] if arguments.lint_only else PHASES

    def under_way() -> Table:
        return _table([task for task in validator.report.tasks if task.phases][-(err.height - 6) :], phases)

    with Live(console=err, get_renderable=under_way, transient=True) if err.is_terminal else nullcontext():
        for task in validator.run():
            _say_outcome(task)
    report = validator.report
    console = err if arguments.json == "-" else out
    console.print(_table(report.tasks, phases))
    console.print(plain(f"{corpus.coverage(task_ids)}."), soft_wrap=True)
    if not arguments.lint_only:
        console.print(plain(_totals(report)), soft_wrap=True)
    for problem in report.suite_problems:
        log.error("%s", problem)
    if arguments.json == "-":
        print(report.model_dump_json(indent=1))
    elif arguments.json:
        write_atomically(Path(arguments.json), report.model_dump_json(indent=1) + "\n")
    return 0 if report.passed else 1


def _say_outcome(task: TaskReport) -> None:
    log.info("%s: %s", task.id, task.status + (" (cached; --force runs it again)" if task.cached else ""))
    for phase in task.phases:
        for warning in phase.warnings:
            log.warning("  %s, %s: warning: %s", task.id, phase.name, warning)
        for problem in phase.problems:
            log.error("  %s, %s: %s", task.id, phase.name, problem)


def _totals(report: ValidationReport) -> str:
    right = sum(control.expected.solved for control in report.all_controls())
    wrong = len(report.all_controls()) - right
    mutants = Counter(mutant.status for mutant in report.all_mutants())
    return (
        f"False passes: {report.false_passes} of {wrong} wrong controls. "
        f"False failures: {report.false_failures} of {right} right controls.\n"
        f"Mutants: {mutants['killed']} killed, {mutants['harmless']} harmless, {mutants['survived']} surviving."
    )


def _table(tasks: list[TaskReport], phases: tuple[str, ...]) -> Table:
    rows = [(task.id, *(_cell(task, name) for name in phases), task.status) for task in tasks]
    return table(("Task", *(name.capitalize() for name in phases), ""), rows, text_columns=len(phases) + 2)


def _cell(task: TaskReport, name: str) -> Text:
    phase = next((phase for phase in task.phases if phase.name == name), None)
    if phase is None:
        return plain("-", "dim")
    if phase.problems:
        return plain("FAIL", "bold red")
    return plain("warn", "yellow") if phase.warnings else plain("ok", "green")
