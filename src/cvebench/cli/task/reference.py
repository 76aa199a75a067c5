"""Give a task a reference fix of its own, from a diff against its vulnerable tree."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from cvebench.cli import options
from cvebench.files import read_text
from cvebench.tasks.authoring.fixes import write_reference

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--patch", type=Path, required=True, metavar="FILE")
    parser.add_argument("--description", default="", help="why the maintainers' fix is not the reference")


def execute(arguments: Namespace) -> int:
    corpus = options.setup_of(arguments).corpus
    source = corpus.source(corpus.find(arguments.id).id)
    file = write_reference(source, read_text(arguments.patch), arguments.description)
    log.info("Wrote %s. Delete it to go back to the maintainers' fix.", file)
    return 0
