"""`cve-bench eval`"""

from argparse import ArgumentParser, Namespace

from cvebench.cli import options, running
from cvebench.cli.choose_dataset import chosen_tasks
from cvebench.config import load_config
from cvebench.interchange.imported import plan_predictions
from cvebench.interchange.predictions import UNKNOWN_PROMPT, PredictionFile


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--predictions",
        type=options.folder,
        required=True,
        metavar="FILE",
        help="in our format or SWE-bench's; see docs/interchange.md",
    )
    add("--model", metavar="NAME", help="for predictions that name none")
    add("--prompt-type", metavar="TYPE", help=f"for predictions that name none (default: {UNKNOWN_PROMPT})")
    running.add_run_options(parser)


def execute(arguments: Namespace) -> int:
    run = running.open_run(arguments, load_config())
    task_ids = chosen_tasks(arguments, run.dataset)
    file = PredictionFile(arguments.predictions, run.dataset, arguments.model, arguments.prompt_type)
    regrade = getattr(arguments, "no_cache", False)
    plan = plan_predictions(run.dataset, file.read(), task_ids, run.folder, regrade=regrade)
    running.show_plan(run, plan)
    return running.carry_out(arguments, run, plan)
