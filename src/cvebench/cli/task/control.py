"""Add a control to a task, from a diff against its vulnerable tree."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from cvebench.cli import options
from cvebench.files import read_text
from cvebench.tasks.authoring.fixes import EXPECTATIONS, write_control

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME")
    add("--patch", type=Path, required=True, metavar="FILE")
    add("--expect", choices=EXPECTATIONS, help="default: NAME if it is one of these, else correct")
    add("--description", default="", help="one sentence on what the fix does")
    add("--origin", default="", help="who wrote it, and with sight of what")
    add("--proof", default="", help="for a wrong fix, the input that shows it to be wrong")


def execute(arguments: Namespace) -> int:
    corpus = options.setup_of(arguments).corpus
    source = corpus.source(corpus.find(arguments.id).id)
    kind = arguments.expect or (arguments.name if arguments.name in EXPECTATIONS else "correct")
    patch = read_text(arguments.patch)
    notes = (arguments.description, arguments.origin, arguments.proof)
    file = write_control(source, arguments.name, patch, EXPECTATIONS[kind], *notes)
    log.info("Wrote %s, which `validate` will expect to be %s.", file, kind)
    return 0
