"""`cve-bench acquire`"""

import logging
from argparse import ArgumentParser, Namespace

from cvebench.cli import options
from cvebench.datasets.catalogue import CVE, UPSTREAMS, find_upstream
from cvebench.datasets.choose import open_upstream
from cvebench.datasets.upstream.acquire import acquire
from cvebench.datasets.upstream.options import UpstreamOptions

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--dataset", required=True, help=", ".join(UPSTREAMS))
    parser.add_argument("--force", action="store_true", help="clone and install afresh")
    options.add_checkout_option(parser)
    options.add_cache_option(parser)


def execute(arguments: Namespace) -> int:
    if arguments.dataset == CVE:
        log.info("The dataset cve is built in. `cve-bench build` builds its tasks.")
        return 0
    upstream = find_upstream(arguments.dataset)
    checkout = acquire(upstream, arguments.cache_dir, arguments.checkout, force=arguments.force)
    tasks = open_upstream(upstream.name, UpstreamOptions(arguments.cache_dir)).task_ids()
    log.info("%s is ready in %s, with %d tasks.", upstream.name, checkout.root, len(tasks))
    return 0
