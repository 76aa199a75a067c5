"""List releases whose changelog tells of a security fix."""

import json
import logging
import textwrap
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from cvebench.cli import options
from cvebench.cli.console import out, plain
from cvebench.parallel import for_each_task
from cvebench.report.text import one_line, some_of

if TYPE_CHECKING:
    from cvebench.tasks.authoring.leads import Lead, Search

log = logging.getLogger(__name__)

_WORKERS = 4


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("packages", nargs="+", metavar="PACKAGE")
    parser.add_argument(
        "--since", type=options.day, required=True, metavar="DATE", help="released on or after it"
    )
    parser.add_argument("--json", action="store_true")


def execute(arguments: Namespace) -> int:
    from cvebench.tasks.authoring.leads import find_leads

    packages = list(dict.fromkeys(arguments.packages))
    searches: dict[str, Search] = {}

    def search(package: str) -> None:
        searches[package] = find_leads(package, arguments.since)

    for package, error in for_each_task(search, packages, _WORKERS):
        if error:
            log.error("%s: %s", package, error)
        elif unknown := searches[package].without_entry:
            log.warning(
                "%s: its source releases hold no changelog entry for %s. See its website.",
                package,
                some_of(unknown),
            )
    leads = [lead for package in packages if package in searches for lead in searches[package].leads]
    if arguments.json:
        print(json.dumps([lead.model_dump(mode="json") for lead in leads], indent=1))
    else:
        for lead in leads:
            _show(lead)
    log.info("%d release(s) since %s tell of a security fix.", len(leads), arguments.since)
    return 0 if len(searches) == len(packages) else 1


def _show(lead: "Lead") -> None:
    versions = f"{lead.vulnerable} to {lead.fixed}" if lead.vulnerable else lead.fixed
    size = f", {change.files} file(s), +{change.added} -{change.removed}" if (change := lead.change) else ""
    out.print(plain(f"== {lead.package} {versions}, {lead.date}{size}", "bold"), soft_wrap=True)
    entry = "\n".join(map(one_line, lead.entry.expandtabs().splitlines()))
    out.print(
        plain(f"Ids: {', '.join(lead.ids) or 'none'}\n{textwrap.indent(entry, '    ')}\n"), soft_wrap=True
    )
