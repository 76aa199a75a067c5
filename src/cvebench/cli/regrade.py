"""`cve-bench regrade`"""

from argparse import ArgumentParser, Namespace

from cvebench.cli import options, running
from cvebench.errors import CveBenchError
from cvebench.runner.plan import plan_regrade
from cvebench.wiring.opening import chosen_tasks, open_run
from cvebench.wiring.options import RunOptions


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", nargs="+", action="extend", default=[], metavar="ID", help="default: all")
    running.add_run_options(parser)


def execute(arguments: Namespace) -> int:
    chosen = options.from_flags(RunOptions, arguments)
    run = open_run(options.setup_of(arguments), chosen)
    task_ids = chosen_tasks(run, chosen)
    plan = plan_regrade(run.dataset, run.grader, run.folder, task_ids, arguments.model)
    if not (plan.todo or plan.done or plan.stale):
        raise CveBenchError(f"{run.folder.path} holds no such saved candidate. Check --run-dir and --model.")
    running.show_plan(run, plan)
    return running.carry_out(arguments, run, plan)
