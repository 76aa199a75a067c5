"""`cve-bench eval`"""

from argparse import ArgumentParser, Namespace

from cvebench.cli import options, running
from cvebench.interchange.imported import plan_predictions
from cvebench.interchange.predictions import UNKNOWN_PROMPT, PredictionFile
from cvebench.wiring.opening import chosen_tasks, open_run
from cvebench.wiring.options import RunOptions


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
    chosen = options.from_flags(RunOptions, arguments)
    run = open_run(options.setup_of(arguments), chosen)
    task_ids = chosen_tasks(run, chosen)
    file = PredictionFile(arguments.predictions, run.dataset, arguments.model, arguments.prompt_type)
    plan = plan_predictions(
        run.dataset, run.grader, file.read(), task_ids, run.folder, regrade=chosen.no_cache
    )
    running.show_plan(run, plan)
    return running.carry_out(arguments, run, plan)
