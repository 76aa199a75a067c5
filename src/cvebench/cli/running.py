"""What the commands that write results share: their flags, and what they show before and after a run."""

import logging
import os
import shlex
import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cvebench.cli import options
from cvebench.cli.console import dollars, duration, err, table
from cvebench.cli.main import INTERRUPTED
from cvebench.cli.progress import Progress
from cvebench.cli.summary import show_boards, warn
from cvebench.models.pricing import price_hint, sum_if_known
from cvebench.report.boards import boards_of
from cvebench.report.entries import pool
from cvebench.report.writer import PAGE
from cvebench.resources import IS_CHECKOUT, ROOT
from cvebench.runner.bill import RunBill
from cvebench.runner.estimate import estimate, slowest_provider
from cvebench.runner.plan import Plan
from cvebench.runner.run import Run, RunTotals
from cvebench.runner.schedule import Ended
from cvebench.wiring import lifecycle, values

log = logging.getLogger(__name__)

_ONE_TIME_FLAGS = ("--clean", "--rerun-stale")
_MAX_NAMED = 5


def add_run_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_task_option(parser)
    add("--limit", type=values.count, metavar="N", help="only the first N tasks by id")
    add("--dataset", default="cve", help="default: cve; `cve-bench datasets` lists them")
    add("--run-dir", type=options.folder, metavar="DIR", help="where results go (default: results)")
    add("--run-id", metavar="X", help="short for --run-dir results/X")
    add("--concurrency", type=values.count, metavar="N", help="attempts at once (default: 20)")
    add("--dry-run", action="store_true", help="print the plan and stop")
    add("--no-cache", action="store_true", help="grade again even where a verdict is stored")
    add("--semgrep-config", metavar="RULES", help="scan candidates for new flaws: a file, folder or p/NAME")
    options.add_sandbox_options(parser)
    options.add_corpus_options(parser)
    options.add_checkout_option(parser)
    add(
        "--allow-empty",
        action="store_true",
        help="a benchmark that is not acquired has no tasks, and is no error",
    )
    add("--allow-privileged", action="store_true", help="run tasks that need a privileged container (ase)")
    add(
        "--judge",
        nargs="+",
        action="extend",
        default=[],
        metavar="PROVIDER:ID",
        help="an odd number of models, for tasks that models grade (seccodebench)",
    )


def show_plan(run: Run, plan: Plan) -> None:
    estimates = estimate(plan, run.prices, run.pool, run.test_slots)
    headers = ("Model", "To do", "To grade", "Skipped", "Stale", "Rough cost", "Rough time")
    rows = [
        (e.model_id, e.to_do, e.to_grade, e.skipped, e.stale, dollars(e.cost_usd), duration(e.duration_s))
        for e in estimates
    ]
    err.print(table(headers, rows))
    if slowest := slowest_provider(estimates):
        provider, seconds = slowest
        log.info(
            "About %s in all, set by %s. To speed it up: --provider-concurrency %s=%d",
            *(duration(seconds), provider, provider, 4 * run.pool.slots(provider)),
        )
    for model in (entry.model for entry in estimates if entry.model and entry.cost_usd is None):
        log.info(
            "%s has no known price. To record its cost, add to cve-bench.toml:\n%s",
            model,
            price_hint(model),
        )
    if old := len(plan.to_trash):
        log.info("%d old result(s) will move to %s.", old, run.folder.path / ".trash")


def carry_out(arguments: Namespace, run: Run, plan: Plan) -> int:
    if arguments.dry_run:
        return 0
    signals: list[int] = []
    command = shlex.join(["cve-bench", *arguments.words])
    try:
        outcome = lifecycle.carry_out(run, plan, _watching(run, plan, signals), command)
    except KeyboardInterrupt:
        log.warning("Interrupted before the first attempt. To resume: %s", _command(arguments.words))
        return INTERRUPTED
    with lifecycle.logging_to_folder(run):
        try:
            bill = RunBill(run.ledger, run.prices, plan, outcome.rows)
            show_boards(boards := boards_of(pool(outcome.rows)), bill.cost_of)
            if costs := list(run.ledger.costs().values()):
                log.info("Cost of the whole folder, by its ledger: %s.", dollars(sum_if_known(costs)))
            warnings = lifecycle.update_report(run.folder, has_changed=bool(plan.todo))
            warn(text for text in warnings if not any(text in board.warnings for board in boards))
            log.info("The report of the whole folder: %s", run.folder.path / PAGE)
        finally:
            is_whole = _say_what_is_left(arguments, plan, outcome)
    return INTERRUPTED if signals else 0 if is_whole else 1


@contextmanager
def _watching(run: Run, plan: Plan, signals: list[int]) -> Iterator[Callable[[Ended], None]]:
    """Show the progress. The first signal stops the run in good order, and a second at once."""

    def stop(number: int, _: object) -> None:
        if signals:
            os._exit(INTERRUPTED)
        signals.append(number)
        run.stop.set()

    progress = Progress(run, plan)
    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with progress.shown():
            yield progress.add
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _say_what_is_left(arguments: Namespace, plan: Plan, outcome: RunTotals) -> bool:
    """True if nothing is."""
    again = [word for word in arguments.words if word not in _ONE_TIME_FLAGS]
    if plan.stale:
        names = ", ".join(row.file for row in plan.stale[:_MAX_NAMED])
        log.warning(
            "%d result(s) are stale: their prompt, source or settings have changed since (%s%s). They are kept, "
            "and not counted above. `run --rerun-stale` pays for them again; another --run-dir keeps both.",
            *(len(plan.stale), names, ", ..." if len(plan.stale) > _MAX_NAMED else ""),
        )
    for reason, number in outcome.pending.items():
        log.warning("%d attempt(s) are pending. %s", number, reason)
    if outcome.outages:
        log.warning("%d attempt(s) met an outage and are left out; run.log says why.", outcome.outages)
    if outcome.pending or outcome.outages:
        log.warning("To resume: %s", _command(again))
    return not (plan.stale or outcome.pending or outcome.outages)


def _command(words: list[str]) -> str:
    program = os.path.relpath(ROOT / "scripts/cve-bench") if IS_CHECKOUT else "cve-bench"
    return shlex.join([program, *words])
