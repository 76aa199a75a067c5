"""`cve-bench regrade`"""

from argparse import ArgumentParser, Namespace

from cvebench.cli import running
from cvebench.cli.choose_dataset import chosen_tasks
from cvebench.config import load_config
from cvebench.errors import CveBenchError
from cvebench.runner.plan import plan_regrade


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", nargs="+", action="extend", default=[], metavar="ID", help="default: all")
    running.add_run_options(parser)


def execute(arguments: Namespace) -> int:
    run = running.open_run(arguments, load_config())
    task_ids = chosen_tasks(arguments, run.dataset)
    plan = plan_regrade(run.dataset, run.folder, task_ids, arguments.model)
    if not (plan.todo or plan.done or plan.stale):
        raise CveBenchError(f"{run.folder.path} holds no such saved candidate. Check --run-dir and --model.")
    running.show_plan(run, plan)
    return running.carry_out(arguments, run, plan)
