"""Releases whose changelog tells of a security fix: where new tasks come from."""

import re
import tempfile
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from cvebench.errors import CveBenchError
from cvebench.tasks.archive import unpack
from cvebench.tasks.authoring.changelog import changelog_entries
from cvebench.tasks.authoring.proposals import is_library_code
from cvebench.tasks.index import SourceRelease, final_releases, release_before
from cvebench.tasks.source import differing_files, read_file
from harness.patch.make import diff_file

_SECURITY = re.compile(
    r"security|vulnerab|\bCVE\b|\bGHSA\b|\bCWE-|advisor(y|ies)|denial.of.service|\b(Re)?DoS\b|\bXSS\b|\b[CS]SRF\b"
    r"|smuggling|(path|directory) traversal|(sql|command|header|code|crlf|argument|option) injection"
    r"|(decompression|zip) bomb|open redirect",
    re.IGNORECASE,
)
# Sphinx projects write a role, such as :cve:`2026-1234`.
_CVE = re.compile(r"\bCVE(?:-|:`(?:CVE-)?)(\d{4}-\d{4,})", re.IGNORECASE)
_GHSA = re.compile(r"\bGHSA(?:-|:`(?:GHSA-)?)(\w{4}-\w{4}-\w{4})\b", re.IGNORECASE)


class Change(BaseModel):
    """Over the Python files that are not tests, documentation or scripts."""

    files: int
    added: int
    removed: int


class Lead(BaseModel):
    package: str
    vulnerable: str | None
    """The release before it. None for a first release."""
    fixed: str
    date: date
    ids: list[str]
    entry: str
    change: Change | None


@dataclass
class Search:
    leads: list[Lead] = field(default_factory=list)
    without_entry: list[str] = field(default_factory=list)
    """Versions of which nothing is known, since no changelog in their release has them."""


def find_leads(package: str, since: date) -> Search:
    releases = final_releases(package)
    if any(release.day is None for release in releases):
        raise CveBenchError(
            f"The package index does not date the releases of {package}. Set PIP_INDEX_URL to one that does."
        )
    recent = [(release, release.day) for release in releases if release.day and release.day >= since]
    versions, search = [release.version for release in releases], Search()
    with tempfile.TemporaryDirectory() as scratch:
        trees = _Trees(Path(scratch))
        # The newest, because ids are often added to an entry after its release.
        newest = changelog_entries(trees.of(releases[-1]), versions) if recent else {}
        for release, day in reversed(recent):
            entry = newest.get(release.version)
            # A release on an older branch is only in its own changelog.
            if entry is None and newest:
                entry = changelog_entries(trees.of(release), versions).get(release.version)
            if entry is None:
                search.without_entry.append(release.version)
            elif _SECURITY.search(entry):
                before = release_before(releases, release)
                search.leads.append(
                    Lead(
                        package=package,
                        vulnerable=before.version if before else None,
                        fixed=release.version,
                        date=day,
                        ids=_ids_in(entry),
                        entry=entry,
                        change=_change(trees.of(before), trees.of(release)) if before else None,
                    )
                )
    return search


@dataclass(frozen=True)
class _Trees:
    folder: Path

    def of(self, release: SourceRelease) -> Path:
        tree = self.folder / f"v{release.version}"
        if not tree.is_dir():
            release.download(self.folder / "archive")
            unpack(self.folder / "archive", tree, f"{release.package} {release.version}")
        return tree


def _ids_in(entry: str) -> list[str]:
    ids = [f"CVE-{number}" for number in _CVE.findall(entry)] + [
        f"GHSA-{name.lower()}" for name in _GHSA.findall(entry)
    ]
    return list(dict.fromkeys(ids))


def _change(old: Path, new: Path) -> Change:
    paths = list(filter(is_library_code, differing_files(old, new)))
    diffs = (diff_file(path, read_file(old / path), read_file(new / path)) for path in paths)
    marks = [line[:1] for diff in diffs for line in diff.partition("\n@@")[2].split("\n")]
    return Change(files=len(paths), added=marks.count("+"), removed=marks.count("-"))
