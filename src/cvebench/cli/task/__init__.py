"""`cve-bench task`"""

from argparse import ArgumentParser, Namespace

from cvebench.cli import options
from cvebench.cli.task import checkout, control, find, listing, lock, new, reference, shell, show, suite

_COMMANDS = {
    "list": listing,
    "show": show,
    "shell": shell,
    "checkout": checkout,
    "find": find,
    "new": new,
    "lock": lock,
    "reference": reference,
    "control": control,
    "suite": suite,
}


def add_arguments(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="task_command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        if module not in (listing, find, new, suite):
            command.add_argument("id", metavar="ID")
        module.add_arguments(command)
        options.add_corpus_options(command)


def execute(arguments: Namespace) -> int:
    return int(_COMMANDS[arguments.task_command].execute(arguments))
