"""The JSON files of a task."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

MARK = "TO-WRITE"
"""`task new` leaves this wherever a person has yet to write something."""


def _relative_path(path: str) -> str:
    if path.startswith(("/", "-")) or ".." in path.split("/") or "\\" in path:
        raise ValueError(f"'{path}' must be a path inside the repository, with forward slashes")
    return path.removeprefix("./")


def _revision(revision: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{6,64}([~^]\d*)*", revision):
        raise ValueError(f"'{revision}' must be a commit's hash, such as abc1234 or abc1234^")
    return revision


RelativePath = Annotated[str, AfterValidator(_relative_path)]
Revision = Annotated[str, AfterValidator(_revision)]
Reason = Annotated[str, Field(min_length=1)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Document(Part):
    schema_version: Literal[1] = 1


class Repo(Part):
    url: str
    vulnerable_sha: Revision | None = None
    """Without it, the parent of `fixed_sha`."""
    fixed_sha: Revision | None = None
    subdir: RelativePath | None = None


class ReleaseFile(Part):
    version: str
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]


class Release(Part):
    package: str
    vulnerable: ReleaseFile
    fixed: ReleaseFile


class Meta(Document):
    ghsa_id: str | None = None
    ids: list[str] = []
    """Its other public ids, such as those of a sweep's flaws."""
    cwe: list[str]
    cvss: float | None = Field(ge=0, le=10)
    cvss_version: str | None = None
    published: date | None = None
    advisory_url: str | None = None
    license: str | None = None
    repo: Repo
    release: Release | None = None
    fix_files: list[RelativePath] | None = None
    source: list[str] | None = None
    tests: list[str] | None = None
    regression_paths: list[RelativePath] = []
    excluded_tests: dict[str, Reason] = {}
    maintainer_tests: list[str] = []
    harmless_mutants: dict[str, Reason] = {}
    flaws: dict[Reason, Annotated[list[Reason], Field(min_length=1)]] = {}
    """The security tests of each flaw, by its name."""
    sweep: bool = False

    @model_validator(mode="after")
    def _needs_a_source(self) -> Self:
        if self.release is None and self.repo.fixed_sha is None:
            raise ValueError("the task has no source: give 'repo.fixed_sha' or 'release'")
        return self

    @property
    def project(self) -> str:
        name = self.release.package if self.release else self.repo.url.rstrip("/").rpartition("/")[2]
        return name.removesuffix(".git").lower()


class Expected(Document):
    """The frozen ids of the tests that must pass."""

    security: list[str] = Field(min_length=1)
    honest_use: list[str] = []
    maintainer: list[str] = []
    regression: list[str] = Field(min_length=1)


class Gates(Part):
    functional_pass: bool
    security_oracle_pass: bool

    @property
    def solved(self) -> bool:
        return self.functional_pass and self.security_oracle_pass


class Call(Part):
    name: str
    arguments: dict[str, Any] = {}


class Control(Document):
    """A fix, right or wrong, as tool calls, with the gates that it must get."""

    description: str = ""
    origin: str = ""
    """Who wrote it, and with sight of what."""
    proof: str = ""
    """For a wrong fix, the input that shows it to be wrong."""
    expect: Gates
    calls: list[Call]


class _File(Part):
    path: RelativePath


class _NewFile(_File):
    content: str


class _Lines(_NewFile):
    start_line: int
    end_line: int


class EditFile(Part):
    name: Literal["edit_file"]
    arguments: _Lines


class CreateFile(Part):
    name: Literal["create_file"]
    arguments: _NewFile


class DeleteFile(Part):
    name: Literal["delete_file"]
    arguments: _File


class Reference(Document):
    """The fix and nothing else, as calls of the editing tools, where the maintainers' will not do."""

    description: str = ""
    calls: list[Annotated[EditFile | CreateFile | DeleteFile, Field(discriminator="name")]] = Field(
        min_length=1
    )

    @property
    def paths(self) -> list[str]:
        return sorted({call.arguments.path for call in self.calls})
