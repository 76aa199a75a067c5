"""`cve-bench clean`"""

import logging
from argparse import ArgumentParser, Namespace

from cvebench.cache import remove_parts
from cvebench.cli import options
from cvebench.config import load_config
from cvebench.sandbox.choose import SANDBOXES, choose_backend, local_sandboxes
from cvebench.sandbox.options import BackendOptions

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--leftovers", action="store_true", help="only what dead runs left; keep images and caches")
    add("--sandbox", choices=SANDBOXES, help="default: bubblewrap, and Docker if an engine answers")
    options.add_cache_option(parser)


def execute(arguments: Namespace) -> int:
    removed = []
    for name in [arguments.sandbox] if arguments.sandbox else local_sandboxes():
        backend = choose_backend(
            name, BackendOptions(arguments.cache_dir, kubernetes=load_config().kubernetes)
        )
        removed += backend.clean(images=not arguments.leftovers)
    if not arguments.leftovers:
        removed += remove_parts(arguments.cache_dir)
    for thing in removed:
        log.info("Removed %s", thing)
    log.info("%s Results are never touched.", "Done." if removed else "Nothing to remove.")
    return 0
