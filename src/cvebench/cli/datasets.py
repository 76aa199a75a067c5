"""`cve-bench datasets`"""

import json
from argparse import ArgumentParser, Namespace

from cvebench.cli import options
from cvebench.datasets.catalogue import CVE, listing
from cvebench.datasets.choose import open_upstream
from cvebench.datasets.upstream.options import UpstreamOptions


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--tasks", metavar="DATASET", help="list that dataset's task ids instead")
    options.add_checkout_option(parser)
    options.add_corpus_options(parser)


def execute(arguments: Namespace) -> int:
    listed: object
    if arguments.tasks is None:
        listed = listing()
    elif arguments.tasks == CVE:
        listed = options.setup_of(arguments).corpus.ids
    else:
        listed = open_upstream(
            arguments.tasks, UpstreamOptions(arguments.cache_dir, arguments.checkout)
        ).task_ids()
    print(json.dumps(listed, indent=1))
    return 0
