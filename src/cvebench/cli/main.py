"""The entry point. Only the chosen command's module is imported, so that `--help` is instant."""

import argparse
import importlib
import io
import logging
import os
import signal
import sys

from cvebench import __version__
from cvebench.errors import CutOff, CveBenchError

INTERRUPTED = 130

COMMANDS = {
    "run": "run models against the tasks",
    "build": "build the tasks' environments",
    "validate": "check that the tasks get the right verdicts",
    "regrade": "grade saved candidates again, with no model call",
    "eval": "grade the predictions of any agent",
    "report": "write summary.json, report.md and report.html",
    "charts": "draw SVG charts of the results",
    "export": "write tasks or results in another format",
    "task": "list, show and write tasks",
    "datasets": "list the datasets, as JSON",
    "acquire": "fetch another benchmark and set it up",
    "doctor": "check the sandbox, disk, keys, browser and caches",
    "clean": "remove cve-bench's own leftovers and caches",
}


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    arguments = _parser(words[0] if words else None).parse_args(words)
    arguments.words = words

    from cvebench.cli.console import outlive_the_display, show_log_messages

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A task or a model may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    if words[0] in ("run", "regrade", "eval"):
        outlive_the_display()
    show_log_messages()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return int(arguments.execute(arguments))
    except (KeyboardInterrupt, CutOff):
        return _fail("Interrupted.", INTERRUPTED)
    except CveBenchError as error:
        return _fail(str(error), error.exit_code)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(
            f"{error.strerror or error}: {error.filename or 'while writing'}. Fix that and try again.", 1
        )


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cve-bench",
        description="Can a language model fix a real vulnerability without breaking the project?",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(f"cvebench.cli.{name}")
            command.set_defaults(execute=module.execute)
            try:
                module.add_arguments(command)
            except CveBenchError as error:  # Some defaults come from `.env`.
                parser.exit(error.exit_code, f"{error}\n")
    return parser


def _fail(message: str, exit_code: int) -> int:
    logging.getLogger("cvebench").error("%s", message)
    return exit_code
