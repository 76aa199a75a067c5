"""A task's facts from OSV records, the format that osv.dev and GitHub publish advisories in."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from cvss import CVSS3, CVSS4, CVSSError
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pydantic import BaseModel

from cvebench.errors import UsageError
from cvebench.files import read_model

_SCORERS = {"CVSS_V4": CVSS4, "CVSS_V3": CVSS3}


class _Severity(BaseModel):
    type: str
    score: str


class _Package(BaseModel):
    ecosystem: str
    name: str


class _Range(BaseModel):
    type: str
    repo: str | None = None
    events: list[dict[str, str]] = []


class _Affected(BaseModel):
    package: _Package | None = None
    ranges: list[_Range] | None = None
    severity: list[_Severity] | None = None


class _Link(BaseModel):
    type: str
    url: str


class _Specific(BaseModel):
    cwe_ids: list[str] | None = None


class _Record(BaseModel):
    id: str
    aliases: list[str] | None = None
    published: datetime | None = None
    withdrawn: datetime | None = None
    severity: list[_Severity] | None = None
    affected: list[_Affected] | None = None
    references: list[_Link] | None = None
    database_specific: _Specific | None = None


@dataclass(frozen=True)
class Advisories:
    """What one or more records say together."""

    ids: list[str]
    cwe: list[str]
    cvss: float | None
    cvss_version: str | None
    published: date | None
    """Of the first to be published, since a model may know of it from then on."""
    advisory_url: str
    repo_url: str | None
    package: str | None
    fixed: str | None
    """The highest release with a fix, which so has them all."""

    def id_from(self, database: str) -> str | None:
        return next((name for name in self.ids if name.startswith(f"{database}-")), None)


def read_advisories(files: Sequence[Path], package: str | None = None) -> Advisories:
    """`package` chooses among several that the records name."""
    records = {file: read_model(file, _Record) for file in files}
    for file, record in records.items():
        if record.withdrawn:
            raise UsageError(f"{file}: {record.id} has been withdrawn. Leave it out.")
    affected = [one for record in records.values() for one in record.affected or []]
    names = sorted({name for one in affected if (name := _python_package(one))})
    if package is None and len(names) > 1:
        raise UsageError(f"The records name several packages. Choose one with --pypi: {', '.join(names)}.")
    package = canonicalize_name(package) if package else next(iter(names), None)
    fixes = [_fixed(file, record, package) for file, record in records.items()] if package in names else []
    scores = [score for file, record in records.items() if (score := _score(file, record))]
    cvss, cvss_version = max(scores, default=(None, None))
    first = next(iter(records.values()))
    links = [link for record in records.values() for link in record.references or []]
    repos = [link.url for link in links if link.type == "PACKAGE"]
    repos += [part.repo for one in affected for part in one.ranges or [] if part.repo]
    return Advisories(
        ids=_once(name for record in records.values() for name in (record.id, *(record.aliases or []))),
        cwe=_once(
            cwe
            for record in records.values()
            for cwe in (record.database_specific or _Specific()).cwe_ids or []
        ),
        cvss=cvss,
        cvss_version=cvss_version,
        published=min(
            (record.published.date() for record in records.values() if record.published), default=None
        ),
        advisory_url=f"https://osv.dev/vulnerability/{first.id}",
        repo_url=next(iter(repos), None),
        package=package,
        fixed=max(fixes, key=Version, default=None),
    )


def _python_package(affected: _Affected) -> str | None:
    package = affected.package
    return canonicalize_name(package.name) if package and package.ecosystem.lower() == "pypi" else None


def _fixed(file: Path, record: _Record, package: str | None) -> str:
    own = [one for one in record.affected or [] if _python_package(one) == package]
    ranges = [part for one in own for part in one.ranges or [] if part.type != "GIT"]
    if not (fixes := [event["fixed"] for part in ranges for event in part.events if "fixed" in event]):
        raise UsageError(
            f"{file}: {record.id} names no release of {package} that fixes it. A task covers only flaws that a "
            "release has closed: leave the record out, or fetch a newer copy."
        )
    try:
        return max(fixes, key=Version)
    except InvalidVersion as error:
        raise UsageError(f"{file}: {error}. Correct the record's 'fixed'.") from error


def _score(file: Path, record: _Record) -> tuple[float, str] | None:
    """The base score, by the newest version of CVSS that the record has a vector of."""
    severities = [
        *(record.severity or []),
        *(own for one in record.affected or [] for own in one.severity or []),
    ]
    for kind, scorer in _SCORERS.items():
        if vector := next((severity.score for severity in severities if severity.type == kind), None):
            try:
                # Threat metrics change with time, and are no part of the base score.
                score = scorer(re.sub(r"/E:\w", "", vector)).base_score
            except CVSSError as error:
                raise UsageError(
                    f"{file}: {error}. Correct the record's 'severity', or remove it."
                ) from error
            return float(score), vector.removeprefix("CVSS:").partition("/")[0]
    return None


def _once(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
