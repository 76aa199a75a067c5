"""Write a new task's folder, with a mark wherever a person has yet to write something."""

import logging
import re
import tempfile
from importlib.resources import files
from pathlib import Path
from string import Template

from cvebench.errors import UsageError
from cvebench.tasks.authoring import proposals
from cvebench.tasks.authoring.locking import LockError, LockOptions, locked_requirements
from cvebench.tasks.authoring.project import Project
from cvebench.tasks.formats import MARK, Meta, Release, ReleaseFile, Repo
from cvebench.tasks.git import Mirror
from cvebench.tasks.index import SourceRelease, final_releases, find_release, release_before
from cvebench.tasks.source import Source
from cvebench.tasks.task import CANARY, check_task_id

log = logging.getLogger(__name__)

_TEMPLATES = ("advisory.md", "diagnose.md", "locate.md", "test_security.py", "setup.sh", "run_tests.sh")
_VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "PBR_VERSION"),
)


def pin_release(package: str, vulnerable: str | None, fixed: str) -> Release:
    def pin(release: SourceRelease) -> ReleaseFile:
        with tempfile.TemporaryDirectory() as scratch:
            return ReleaseFile(version=release.version, sha256=release.download(Path(scratch, "archive")))

    after = find_release(package, fixed)
    before = (
        find_release(package, vulnerable) if vulnerable else release_before(final_releases(package), after)
    )
    if before is None:
        raise UsageError(f"The package index has no source release of {package} before {fixed}. Use --git.")
    return Release(package=package, vulnerable=pin(before), fixed=pin(after))


def pin_commits(url: str, fixed: str, vulnerable: str | None, subdir: str | None, cache_dir: Path) -> Repo:
    """A merge counts from its first parent, so it brings all of its branch's commits."""
    address = str(Path(url).resolve()) if Path(url).exists() else url
    mirror = Mirror(address, cache_dir)
    fixed_sha = mirror.resolve(fixed)
    vulnerable_sha = mirror.resolve(vulnerable or f"{fixed_sha}^")
    return Repo(url=address, vulnerable_sha=vulnerable_sha, fixed_sha=fixed_sha, subdir=subdir)


def check_free(folder: Path) -> None:
    check_task_id(folder.name)
    if folder.exists():
        raise UsageError(f"{folder} exists, and is left as it is. Choose another id, or remove the folder.")


def write_task(folder: Path, meta: Meta, locking: LockOptions, cache_dir: Path) -> None:
    source = Source(meta, folder, cache_dir)
    if not (fix_files := proposals.propose_fix_files(source)):
        raise UsageError("The two sides differ in no source file. Check the versions or commits.")
    project = Project(source.vulnerable)
    values = {"canary": CANARY, "mark": MARK, "install": _install_lines(project, source)}
    templates = files(__package__) / "templates"
    texts = {
        name: Template((templates / f"{name}.in").read_text(encoding="utf-8")).substitute(values)
        for name in _TEMPLATES
    }
    texts["requirements.txt"] = _requirements(source, locking)
    texts["meta.json"] = (
        _with_proposals(source, fix_files).model_dump_json(indent=2, exclude_unset=True) + "\n"
    )
    folder.mkdir(parents=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
        (folder / name).chmod(0o755 if name.endswith(".sh") else 0o644)


def _with_proposals(source: Source, fix_files: list[str]) -> Meta:
    tests = proposals.propose_maintainer_tests(source)
    proposed = {
        "schema_version": 1,
        "fix_files": fix_files,
        "regression_paths": proposals.propose_regression_paths(source, fix_files),
        "excluded_tests": {},
        "maintainer_tests": tests and [f"{MARK}: keep only the tests that accept any correct fix", *tests],
    }
    if source.meta.release and len(fix_files) > 1:
        proposed["fix_files"] = [
            f"{MARK}: a release mixes changes; keep only the files of the fix",
            *fix_files,
        ]
    return source.meta.model_copy(update=proposed)


def _requirements(source: Source, locking: LockOptions) -> str:
    try:
        return locked_requirements(source, locking)
    except LockError as error:
        log.warning("%s", error)
        return "\n".join([f"# {MARK}: pin these with `cve-bench task lock`. {error}", *error.needs]) + "\n"


def _install_lines(project: Project, source: Source) -> str:
    if not project.is_installable:
        return "# The project has nothing to install: its tree is on the import path."
    install = "uv pip install --no-deps --no-build-isolation --editable ."
    if source.meta.release:
        return install
    tag = source.mirror.run("describe", "--tags", "--abbrev=0", source.vulnerable_sha, check=False)
    version = found[0] if (found := re.search(r"\d+(\.\d+)+", tag)) else "0.0.0"
    exports = "".join(f"export {name}={version}\n" for name in _VERSION_VARIABLES)
    return f"# The tree has no history to take its version from.\n{exports}{install}"
