"""`cve-bench export`"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from cvebench.cli import options
from cvebench.cli.console import out, plain
from cvebench.config import load_config
from cvebench.errors import UsageError
from cvebench.interchange.atif import write_trajectories
from cvebench.interchange.harbor.task import HarborExporter
from cvebench.interchange.selection import stored_results
from cvebench.interchange.swebench import write_predictions
from cvebench.models.routing import secrets
from cvebench.parallel import BUILD_WORKERS, for_each_task
from cvebench.tasks.selection import select_prompt_types
from cvebench.tasks.task import PROMPT_TYPES

log = logging.getLogger(__name__)

_DEFAULT_OUT = {"csv": "results.csv"}
_FORMATS_OF_FLAG = {
    "run_dir": ("atif", "swebench", "csv", "bundle"),
    "task": ("harbor", "atif", "swebench"),
    "suite": ("harbor", "atif", "swebench"),
    "prompt_type": ("harbor", "atif", "swebench"),
    "base_image": ("harbor",),
    "prebuilt": ("harbor",),
    "compose_network": ("harbor",),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", required=True, choices=("harbor", "atif", "swebench", "csv", "bundle"))
    add("--out", type=options.folder, metavar="PATH", help="default: export/FORMAT, or export/results.csv")
    add("--run-dir", type=options.folder, nargs="+", action="extend", metavar="DIR", help="default: results")
    options.add_task_option(parser)
    add(
        "--prompt-type",
        nargs="+",
        action="extend",
        metavar="TYPE",
        help="default: all; for harbor, all but audit",
    )
    add = parser.add_argument_group("harbor").add_argument
    add("--prebuilt", action="store_true", help="build the images on this Docker engine, and name them")
    add("--compose-network", action="store_true", help="cut the network by Compose, not by Harbor's policy")
    add("--base-image", metavar="IMAGE", help="a Debian image with Python 3.12 (default: python:3.12-slim)")
    options.add_corpus_options(parser)
    parser.set_defaults(sandbox="docker")


def execute(arguments: Namespace) -> int:
    for flag, formats in _FORMATS_OF_FLAG.items():
        if getattr(arguments, flag) and arguments.format not in formats:
            raise UsageError(
                f"--format {arguments.format} takes no --{flag.replace('_', '-')}. Leave it out."
            )
    target = arguments.out or Path("export", _DEFAULT_OUT.get(arguments.format, arguments.format))
    if arguments.format == "harbor":
        return _export_tasks(arguments, target)
    run_dirs = arguments.run_dir or [Path("results")]
    if arguments.format in ("atif", "swebench"):
        write = write_trajectories if arguments.format == "atif" else write_predictions
        _show(write(stored_results(run_dirs, arguments.task, arguments.prompt_type, arguments.suite), target))
        return 0
    from cvebench.report import exports

    if arguments.format == "csv":
        exports.write_csv(run_dirs, target)
    else:
        exports.write_bundle(run_dirs, target, secrets(load_config()))
    _show([target])
    return 0


def _export_tasks(arguments: Namespace, target: Path) -> int:
    setup = options.setup_of(arguments)
    corpus = setup.corpus
    task_ids = corpus.select(arguments.task, arguments.suite)
    prompt_types = select_prompt_types(
        PROMPT_TYPES,
        arguments.prompt_type,
        task_ids,
        lambda task_id, name: name in corpus.task(task_id).prompt_types,
    )
    task_ids = [
        task_id for task_id in task_ids if any(corpus.has_prompt(task_id, name) for name in prompt_types)
    ]
    prebuilder = setup.open_cve_dataset() if arguments.prebuilt else None
    if prebuilder:
        prebuilder.check()
    exporter = HarborExporter(
        corpus, setup.limits, arguments.base_image, prebuilder, arguments.compose_network
    )

    def export(task_id: str) -> None:
        _show(exporter.export(task_id, prompt_types, target))

    failures = [
        (task_id, error) for task_id, error in for_each_task(export, task_ids, BUILD_WORKERS) if error
    ]
    for task_id, error in failures:
        log.error("%s was not exported. %s", task_id, error)
    return max((error.exit_code for _, error in failures), default=0)


def _show(paths: list[Path]) -> None:
    for path in paths:
        out.print(plain(path), soft_wrap=True)
