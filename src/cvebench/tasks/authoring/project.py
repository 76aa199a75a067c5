"""Read what a project declares that it needs. None of its code is run."""

import configparser
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from cvebench.errors import CveBenchError

_TEST_GROUPS = ("test", "tests", "testing")
_DEVELOPMENT_GROUPS = ("dev", "develop", "development")
_GROUP_FILES = (
    "requirements/{}.txt",
    "requirements[-_]{}.txt",
    "{}[-_]requirements.txt",
    "{}/requirements.txt",
)
_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")
# A development group also holds tools that no test imports. They would make up most of the environment.
_NOT_FOR_TESTS = re.compile(
    r"(types|sphinx\w*|mkdocs\w*|flake8|tox|mypy|myst)(-.*)?|.*-stubs|black|build|bump.*|codespell|furo|hatch|ipython|isort"
    r"|nox|pip|pip-tools|pre-commit.*|prek|pylint|pyright|ruff|towncrier|twine|ty|uv|zensical|zizmor"
)


class Project:
    def __init__(self, tree: Path) -> None:
        self._tree = tree
        self._pyproject = self._toml("pyproject.toml")
        self._metadata = HeaderParser().parsestr(self._read("PKG-INFO"))
        self._setup_cfg = self._ini("setup.cfg")

    @property
    def name(self) -> str:
        declared = (
            self._metadata["Name"]
            or self._table("project").get("name")
            or self._table("tool", "poetry").get("name")
        )
        return canonicalize_name(declared or self._setup_cfg.get("metadata", "name", fallback=""))

    @property
    def requires_python(self) -> str:
        return str(self._metadata["Requires-Python"] or self._table("project").get("requires-python", ""))

    @property
    def is_installable(self) -> bool:
        has_build = "project" in self._pyproject or "build-system" in self._pyproject
        return has_build or (self._tree / "setup.py").is_file()

    def build_needs(self) -> list[str]:
        needs = list(self._table("build-system").get("requires", ["setuptools"]))
        is_editable_by_helper = any(need.lower().startswith(("hatchling", "pdm")) for need in needs)
        return [*needs, "editables"] if is_editable_by_helper else needs

    def runtime_needs(self) -> list[str]:
        egg_info = next((self._read(file) for file in self._tree.glob("**/*.egg-info/requires.txt")), "")
        needs = _parsed(
            self._metadata.get_all("Requires-Dist")
            or self._table("project").get("dependencies")
            or self._setup_cfg.get("options", "install_requires", fallback="").splitlines()
            or egg_info.partition("\n[")[0].splitlines()
            or self._poetry_names("dependencies")
        )
        return [str(need) for need in needs if "extra" not in str(need.marker)]

    def test_needs(self) -> list[str]:
        """Its test group; else its development group, less the tools; else what tox installs."""
        tests = [need for group in _TEST_GROUPS for need in self._group(group)]
        development = [need for group in _DEVELOPMENT_GROUPS for need in self._group(group)]
        tox = self._ini("tox.ini").get("testenv", "deps", fallback="").splitlines()
        others = self.with_own_extras(development or _parsed(tox))
        wanted = [need for need in others if not _NOT_FOR_TESTS.fullmatch(canonicalize_name(need.name))]
        return list(map(str, self.with_own_extras(tests) or wanted))

    def with_own_extras(self, needs: Iterable[Requirement]) -> list[Requirement]:
        """`project[extra]` stands for what that extra needs. The project itself is in the tree."""
        waiting, found, seen = list(needs), [], set[str]()
        while waiting:
            if canonicalize_name((need := waiting.pop(0)).name) != self.name:
                found.append(need)
                continue
            waiting += [more for extra in sorted(need.extras - seen) for more in self._extra(extra)]
            seen |= need.extras
        return found

    def locked_versions(self) -> list[str]:
        """The pins that its maintainers tested with."""
        packages = [entry for name in _LOCK_FILES for entry in self._toml(name).get("package", [])]
        return [f"{entry['name']}=={entry['version']}" for entry in packages if "version" in entry]

    def _group(self, name: str) -> list[Requirement]:
        files = sorted(file for pattern in _GROUP_FILES for file in self._tree.glob(pattern.format(name)))
        lines = [*self._dependency_group(name, set()), *self._poetry_names("group", name, "dependencies")]
        if name == "dev":
            lines += [
                *self._table("tool", "uv").get("dev-dependencies", []),
                *self._poetry_names("dev-dependencies"),
            ]
        # A requirements file often pins, for its authors' Python, the very group that is declared above.
        return [*_parsed(lines), *self._extra(name)] or _parsed(
            line for file in files for line in self._read(file).splitlines()
        )

    def _dependency_group(self, name: str, seen: set[str]) -> Iterator[str]:
        for entry in [] if name in seen else self._table("dependency-groups").get(name, []):
            if isinstance(entry, dict):
                yield from self._dependency_group(entry.get("include-group", ""), seen | {name})
            else:
                yield entry

    def _extra(self, name: str) -> list[Requirement]:
        declared = self._table("project", "optional-dependencies").get(name)
        if needs := _parsed(
            declared or self._setup_cfg.get("options.extras_require", name, fallback="").splitlines()
        ):
            return needs
        clause = re.compile(rf'( and |; )extra == "{re.escape(canonicalize_name(name))}"$')
        built = map(str, _parsed(self._metadata.get_all("Requires-Dist", [])))
        return _parsed(clause.sub("", need) for need in built if clause.search(need))

    def _poetry_names(self, *keys: str) -> list[str]:
        """poetry spells versions in its own way, and its lock file has them."""
        entries = self._table("tool", "poetry", *keys).items()
        return [
            name
            for name, spec in entries
            if name != "python" and not (isinstance(spec, dict) and spec.get("optional"))
        ]

    def _table(self, *keys: str) -> dict[str, Any]:
        table = self._pyproject
        for key in keys:
            table = table.get(key, {})
        return table

    def _toml(self, name: str) -> dict[str, Any]:
        try:
            return tomllib.loads(self._read(name))
        except tomllib.TOMLDecodeError as error:
            raise CveBenchError(
                f"The project's {name} cannot be read: {error}. Pin another source."
            ) from error

    def _ini(self, name: str) -> configparser.RawConfigParser:
        parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
        try:
            parser.read_string(self._read(name), name)
        except configparser.Error as error:
            raise CveBenchError(
                f"The project's {name} cannot be read: {error}. Pin another source."
            ) from error
        return parser

    def _read(self, name: str | Path) -> str:
        file = self._tree / name
        return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def _parsed(lines: Iterable[str]) -> list[Requirement]:
    """Options, paths and addresses are left out."""
    needs = []
    for line in lines:
        with suppress(InvalidRequirement):
            needs.append(Requirement(line.partition(" #")[0].rstrip(" \\")))
    return [need for need in needs if not need.url]
