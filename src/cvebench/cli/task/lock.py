"""Pin a task's dependencies again, as of the day of its release."""

import logging
import re
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from cvebench.cli import options
from cvebench.files import write_atomically

if TYPE_CHECKING:
    from cvebench.tasks.authoring.locking import LockOptions

log = logging.getLogger(__name__)

_PACKAGE = re.compile(r"^[A-Za-z0-9][\w.-]*(?=[ \t]*(?:[\[<>=!~;#]|$))", re.MULTILINE)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--test-deps", nargs="+", metavar="REQUIREMENT", help="default: those that the project declares"
    )
    day = parser.add_mutually_exclusive_group()
    day.add_argument(
        "--as-of", type=options.day, metavar="DATE", help="default: the day of the vulnerable side"
    )
    day.add_argument("--newest", action="store_true", help="for an index that does not date its files")


def lock_options(arguments: Namespace) -> "LockOptions":
    from cvebench.tasks.authoring.locking import LockOptions

    return LockOptions(arguments.test_deps, arguments.as_of, arguments.newest)


def execute(arguments: Namespace) -> int:
    from cvebench.tasks.authoring.locking import locked_requirements

    corpus = options.setup_of(arguments).corpus
    task = corpus.find(arguments.id)
    before = task.text("requirements.txt")
    # A package that was added by hand must not be lost.
    keep = [] if arguments.test_deps else _PACKAGE.findall(before)
    after = locked_requirements(corpus.source(task.id), lock_options(arguments), keep)
    file = task.folder / "requirements.txt"
    write_atomically(file, after)
    for sign, lines, others in (("-", before, after), ("+", after, before)):
        for line in (line for line in lines.splitlines() if line not in others.splitlines()):
            log.info("%s %s", sign, line)
    log.info(
        "%s is unchanged." if after == before else "Wrote %s. Run `cve-bench validate` on the task.", file
    )
    return 0
