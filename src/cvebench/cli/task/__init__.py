"""`cve-bench task`"""

from argparse import ArgumentParser, Namespace

from cvebench.cli import options
from cvebench.cli.task import checkout, control, listing, new, reference, shell, show

_COMMANDS = {
    "list": listing,
    "show": show,
    "shell": shell,
    "checkout": checkout,
    "new": new,
    "reference": reference,
    "control": control,
}


def add_arguments(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="task_command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        if module is not listing:
            command.add_argument("id", metavar="ID")
        module.add_arguments(command)
        options.add_corpus_options(command)


def execute(arguments: Namespace) -> int:
    return int(_COMMANDS[arguments.task_command].execute(arguments))
