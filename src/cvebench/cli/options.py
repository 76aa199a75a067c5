"""Flags that several commands share, and what they open."""

import math
import threading
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import date
from pathlib import Path

from cvebench.config import Config, KubernetesTable, default_base_image, default_cache_dir
from cvebench.datasets.cve.corpus import Corpus
from cvebench.datasets.cve.dataset import CveDataset
from cvebench.resources import TASKS_DIR
from cvebench.sandbox.choose import SANDBOXES, BackendOptions, choose_backend
from cvebench.sandbox.interface import SandboxLimits
from cvebench.sandbox.sandboxes import Sandboxes, TestSlots


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def amount(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ArgumentTypeError(f"'{text}' is not a number such as 5 or 2.5")
    return number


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


def open_corpus(arguments: Namespace) -> Corpus:
    return Corpus(arguments.tasks_dir, arguments.cache_dir)


def kubernetes_settings(arguments: Namespace, config: Config) -> KubernetesTable:
    flags = {"registry": arguments.registry, "allow_open_network": arguments.allow_open_network}
    return config.kubernetes.model_copy(update={name: value for name, value in flags.items() if value})


def open_sandboxes(arguments: Namespace, config: Config, remembered: str | None = None) -> Sandboxes:
    stop, skip_base = threading.Event(), getattr(arguments, "skip_base", False)
    cluster = kubernetes_settings(arguments, config)
    options = BackendOptions(arguments.cache_dir, arguments.base_image, skip_base, cluster, stop)
    backend = choose_backend(arguments.sandbox or remembered or "auto", options)
    limits = SandboxLimits(**config.sandbox.model_dump(exclude_none=True, exclude={"test_slots"}))
    return Sandboxes(backend, limits, TestSlots(config.sandbox.test_slots, stop), stop)


def open_cve_dataset(arguments: Namespace, config: Config) -> CveDataset:
    return CveDataset(open_corpus(arguments), open_sandboxes(arguments, config))
