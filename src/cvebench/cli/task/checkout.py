"""Write the vulnerable tree and one prompt to a folder, for your own agent."""

import logging
from argparse import ArgumentParser, Namespace

from cvebench.cli import options
from cvebench.tasks.checkout import check_out
from cvebench.tasks.task import PROMPT_TYPES
from harness.layout import PROMPT_FILE

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=options.folder, metavar="DIR")
    parser.add_argument("--prompt-type", choices=PROMPT_TYPES, default="advisory", help="default: advisory")


def execute(arguments: Namespace) -> int:
    corpus = options.setup_of(arguments).corpus
    task = corpus.find(arguments.id)
    check_out(corpus.source(task.id), task.require_prompt(arguments.prompt_type), arguments.folder)
    log.info("Wrote %s. The prompt is in %s.", arguments.folder, PROMPT_FILE)
    return 0
