"""Flags that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import date
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from cvebench.config import default_base_image, default_cache_dir
from cvebench.errors import UsageError
from cvebench.resources import TASKS_DIR
from cvebench.sandbox.choose import SANDBOXES
from cvebench.wiring.setup import Setup

Options = TypeVar("Options", bound=BaseModel)


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise ArgumentTypeError(f"write '{text}' as YYYY-MM-DD") from error


def folder(text: str) -> Path:
    return Path(text).expanduser()


def add_cache_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cache-dir",
        type=folder,
        default=default_cache_dir(),
        metavar="DIR",
        help="for sources, environments and build logs (default: %(default)s)",
    )


def add_corpus_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--tasks-dir", type=folder, default=TASKS_DIR, metavar="DIR", help="your own folder of tasks"
    )
    add_cache_option(parser)


def add_checkout_option(parser: ArgumentParser) -> None:
    parser.add_argument("--checkout", type=folder, metavar="DIR", help="your own copy of another benchmark")


def add_task_option(parser: ArgumentParser) -> None:
    parser.add_argument("--task", nargs="+", action="extend", metavar="ID", help="default: all")
    add_suite_option(parser)


def add_suite_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--suite", nargs="+", action="extend", metavar="NAME", help="only its tasks, such as core"
    )


def add_sandbox_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sandbox",
        choices=("auto", *SANDBOXES),
        help="default: the run folder's; else auto, which is Docker if an engine answers, or bubblewrap",
    )
    parser.add_argument(
        "--base-image",
        default=default_base_image(),
        metavar="IMAGE",
        help="a Debian image with Python 3.12 (default: the one last used, else python:3.12-slim)",
    )
    parser.add_argument("--registry", metavar="R", help="where images for Kubernetes are published")
    parser.add_argument(
        "--allow-open-network",
        action="store_true",
        help="on Kubernetes, do without the proof that the network is closed; results record it",
    )


def from_flags(kind: type[Options], arguments: Namespace) -> Options:
    """The fields of `kind` have the names of their flags. One that this command lacks keeps its default."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    try:
        return kind(**{name: given[name] for name in kind.model_fields if name in given})
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "--" + str(problem["loc"][0]).replace("_", "-")
        raise UsageError(f"{flag}: {problem['msg'].removeprefix('Value error, ')}.") from error


def setup_of(arguments: Namespace) -> Setup:
    return from_flags(Setup, arguments)
