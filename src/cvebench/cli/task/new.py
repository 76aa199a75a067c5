"""Start a task from two source releases, a git commit or an OSV record."""

import logging
from argparse import ArgumentParser, Namespace

from pydantic import ValidationError

from cvebench.cli import options
from cvebench.cli.task import lock
from cvebench.errors import UsageError
from cvebench.files import explain
from cvebench.tasks.formats import MARK, Meta, Repo
from cvebench.wiring import values

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", nargs="?", metavar="ID", help="with --osv, it defaults to the record's")
    origin = parser.add_mutually_exclusive_group()
    origin.add_argument("--pypi", metavar="NAME", help="with --fixed")
    origin.add_argument("--git", metavar="URL-OR-PATH", help="with --fixed-sha")
    add(
        "--osv",
        nargs="+",
        action="extend",
        type=options.folder,
        metavar="FILE",
        help="for what no flag gives",
    )
    add("--fixed", metavar="VERSION")
    add("--vulnerable", metavar="VERSION", help="default: the release before --fixed")
    add("--fixed-sha", metavar="SHA", help="the fix's last commit, or its merge")
    add("--vulnerable-sha", metavar="SHA", help="default: the first parent of --fixed-sha")
    add("--subdir", metavar="DIR", help="where the project is in the repository")
    lock.add_arguments(parser)
    add("--repo-url", metavar="URL", help="with --pypi")
    add("--ghsa", metavar="GHSA-ID")
    add("--ids", nargs="+", action="extend", default=[], metavar="ID", help="its other public ids")
    add("--cwe", nargs="+")
    add("--cvss", type=values.amount)
    add("--published", type=options.day, metavar="DATE")
    parser.set_defaults(cvss_version=None, advisory_url=None)


def execute(arguments: Namespace) -> int:
    from cvebench.tasks.authoring.scaffold import check_free, write_task

    if arguments.osv:
        _fill_in_from_osv(arguments)
    if not arguments.id:
        raise UsageError("Give the task an id: its CVE id, or one such as package-1.2.3-some-words.")
    folder = arguments.tasks_dir / arguments.id
    check_free(folder)
    try:
        meta = _meta(arguments)
    except ValidationError as error:
        raise UsageError(f"{explain(error)}.") from error
    write_task(folder, meta, lock.lock_options(arguments), arguments.cache_dir)
    log.info("Wrote %s. Replace every %s in it, then run `cve-bench validate` on it.", folder, MARK)
    return 0


def _fill_in_from_osv(given: Namespace) -> None:
    from cvebench.tasks.authoring.osv import read_advisories

    told = read_advisories(given.osv, given.pypi)
    if not (given.git or told.package):
        raise UsageError(
            "The record names no Python package. Add --pypi and --fixed, or --git and --fixed-sha."
        )
    facts = {
        "id": (told.id_from("CVE") or told.ids[0]) if len(given.osv) == 1 else None,
        "ghsa": told.id_from("GHSA"),
        "cwe": told.cwe,
        "published": told.published,
        "advisory_url": told.advisory_url,
        **({"cvss": told.cvss, "cvss_version": told.cvss_version} if given.cvss is None else {}),
        **({} if given.git else {"pypi": told.package, "fixed": told.fixed, "repo_url": told.repo_url}),
    }
    vars(given).update({name: getattr(given, name) or value for name, value in facts.items()})
    given.ids += told.ids


def _meta(given: Namespace) -> Meta:
    from cvebench.tasks.authoring.scaffold import pin_commits, pin_release

    if given.pypi and given.fixed and not (given.fixed_sha or given.subdir):
        repo = Repo(url=given.repo_url or f"{MARK}: the project's repository")
        release = pin_release(given.pypi, given.vulnerable, given.fixed)
    elif given.git and given.fixed_sha and not (given.vulnerable or given.fixed):
        repo = pin_commits(given.git, given.fixed_sha, given.vulnerable_sha, given.subdir, given.cache_dir)
        release = None
    else:
        raise UsageError("Give --pypi with --fixed, --git with --fixed-sha, or --osv.")
    link = f"https://github.com/advisories/{given.ghsa}" if given.ghsa else given.advisory_url
    return Meta(
        ghsa_id=given.ghsa,
        ids=[name for name in dict.fromkeys(given.ids) if name not in (given.id, given.ghsa)],
        cwe=given.cwe or [f"{MARK}: such as CWE-22; give cvss and published too"],
        cvss=given.cvss,
        cvss_version=given.cvss_version,
        published=given.published,
        advisory_url=link or f"{MARK}: a link to the advisory or the changelog",
        repo=repo,
        release=release,
    )
