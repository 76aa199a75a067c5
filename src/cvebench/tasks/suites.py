"""Suites: named, versioned lists of tasks, each with the hash of its content."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from cvebench.errors import UsageError
from cvebench.files import read_model, write_atomically
from cvebench.resources import TASKS_DIR
from cvebench.tasks.formats import Document

SUITES_FOLDER = "suites"
_SHIPPED_NAMES = ("core", "frontier")
# No part is a bare number, so that `core-2` can only mean version 2 of `core`.
_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z][a-z0-9]*)*")


class _SuiteFile(Document):
    version: int = Field(ge=1)
    tasks: Annotated[dict[str, str], Field(min_length=1)]
    """The hash of each, by id."""


class Suite(_SuiteFile):
    name: str

    @property
    def id(self) -> str:
        return f"{self.name}-{self.version}"


def read_suites(tasks_dir: Path) -> list[Suite]:
    suites = [_read(file) for file in sorted((tasks_dir / SUITES_FOLDER).glob("[!.]*.json"))]
    _check(tasks_dir, suites)
    return suites


def find_suite(suites: Sequence[Suite], wanted: str) -> Suite:
    """By its name, with or without the version."""
    for suite in suites:
        if wanted.lower() in (suite.name, suite.id):
            return suite
        if re.fullmatch(rf"{suite.name}-\d+", wanted.lower()):
            raise UsageError(
                f"These tasks are {suite.id}, not {wanted}. Pass --suite {suite.name}, or use the release that "
                f"has {wanted}."
            )
    known = f"Use: {', '.join(suite.name for suite in suites)}." if suites else "These tasks are in no suite."
    raise UsageError(f"Unknown suite '{wanted}'. {known}")


def write_suite(tasks_dir: Path, name: str, hashes: Mapping[str, str]) -> Suite:
    """Other content than before gets the next version."""
    suites = {suite.name: suite for suite in read_suites(tasks_dir)}
    earlier = suites.get(name)
    if earlier and earlier.tasks == hashes:
        return earlier
    suite = Suite(
        name=name, version=earlier.version + 1 if earlier else 1, tasks=dict(sorted(hashes.items()))
    )
    _check(tasks_dir, list((suites | {name: suite}).values()))
    write_atomically(_file(tasks_dir, name), suite.model_dump_json(indent=1, exclude={"name"}) + "\n")
    return suite


def _file(tasks_dir: Path, name: str) -> Path:
    return tasks_dir / SUITES_FOLDER / f"{name}.json"


def _read(file: Path) -> Suite:
    return Suite(name=file.stem, **dict(read_model(file, _SuiteFile)))


def _check(tasks_dir: Path, suites: Sequence[Suite]) -> None:
    owners: dict[str, str] = {}
    for suite in suites:
        if not _NAME.fullmatch(suite.name):
            raise UsageError(
                f"'{suite.name}' cannot be a suite's name. Use lower-case words joined by '-', without the version."
            )
        if suite.name in _SHIPPED_NAMES and tasks_dir.resolve() != TASKS_DIR.resolve():
            shipped = _file(TASKS_DIR, suite.name)
            if not shipped.is_file() or _read(shipped) != suite:
                raise UsageError(
                    f"The name '{suite.name}' is kept for a shipped suite, and {_file(tasks_dir, suite.name)} would "
                    "differ from that. Choose another name, so that the two never share a leaderboard."
                )
        for task_id in suite.tasks:
            if (owner := owners.setdefault(task_id, suite.name)) != suite.name:
                raise UsageError(
                    f"{task_id} can be in only one suite. Take it out of {owner} or {suite.name}."
                )
