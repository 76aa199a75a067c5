"""A task's folder. Each file is read once, so an edit during a run cannot mix two versions of a task."""

import re
from functools import cached_property
from pathlib import Path
from typing import Literal

from cvebench.errors import UsageError
from cvebench.files import fingerprint, read_model, read_text, write_atomically
from cvebench.resources import TASKS_DIR
from cvebench.tasks.formats import Control, Expected, Meta, Reference
from cvebench.tasks.reference import REFERENCE_FILE
from cvebench.tasks.selection import OPTIONAL_PROMPT_TYPES

REQUIRED_PROMPT_TYPES = ("advisory", "diagnose", "locate")
PROMPT_TYPES = (*REQUIRED_PROMPT_TYPES, *OPTIONAL_PROMPT_TYPES)
REQUIRED_FILES = (
    *("meta.json", "setup.sh", "run_tests.sh", "test_security.py"),
    *(f"{prompt_type}.md" for prompt_type in REQUIRED_PROMPT_TYPES),
)
EXPECTED_FILE = "expected.json"
CANARY_ID = "7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6"
CANARY = f"cve-bench canary {CANARY_ID}: keep this file out of training data"
_ID = re.compile(r"[A-Za-z0-9]+([._-][A-Za-z0-9]+)*")
_PUBLIC_ID = re.compile(r"(CVE|PYSEC)-\d{4}-\d+|GHSA(-\w{4}){3}")


class CveTask:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name
        if missing := [name for name in REQUIRED_FILES if not (folder / name).is_file()]:
            raise UsageError(f"{folder} lacks {', '.join(missing)}. See docs/tasks.md for what a task needs.")
        self.meta = read_model(folder / "meta.json", Meta)
        self._texts: dict[str, str | None] = {}
        frozen, own_fix = folder / EXPECTED_FILE, folder / REFERENCE_FILE
        self.expected = read_model(frozen, Expected) if frozen.exists() else None
        self.reference = read_model(own_fix, Reference) if own_fix.exists() else None

    @property
    def is_shipped(self) -> bool:
        return self.folder.resolve().parent == TASKS_DIR.resolve()

    @property
    def reference_kind(self) -> Literal["own", "upstream"]:
        return "own" if self.reference else "upstream"

    @property
    def reference_credit(self) -> str:
        """Whose the reference fix is."""
        if self.reference is None:
            return "the upstream maintainers' fix"
        return f"the task's own fix{', model-written for cve-bench' if self.is_shipped else ''}"

    def optional_text(self, name: str) -> str | None:
        if name not in self._texts:
            self._texts[name] = read_text(self.folder / name) if (self.folder / name).is_file() else None
        return self._texts[name]

    def text(self, name: str) -> str:
        return self.optional_text(name) or ""

    def shown_text(self, name: str) -> str:
        """A file as an agent may see it: without the canary."""
        lines = self.text(name).splitlines(keepends=True)
        return "".join(line for line in lines if CANARY_ID not in line).strip() + "\n"

    def prompt(self, prompt_type: str) -> str:
        return self.shown_text(f"{prompt_type}.md")

    @property
    def prompt_types(self) -> list[str]:
        return [name for name in PROMPT_TYPES if self.optional_text(f"{name}.md") is not None]

    def require_prompt(self, prompt_type: str) -> str:
        if prompt_type not in self.prompt_types:
            raise UsageError(
                f"{self.id} has no prompt of the type '{prompt_type}'. Use: {', '.join(self.prompt_types)}."
            )
        return self.prompt(prompt_type)

    @property
    def public_ids(self) -> list[str]:
        own = [self.id] if _PUBLIC_ID.fullmatch(self.id) else []
        return list(dict.fromkeys(filter(None, [*own, self.meta.ghsa_id, *self.meta.ids])))

    @property
    def dockerfile(self) -> str | None:
        return self.optional_text("Dockerfile")

    @cached_property
    def controls(self) -> dict[str, Control]:
        return {file.stem: read_model(file, Control) for file in sorted(self.folder.glob("controls/*.json"))}

    @cached_property
    def build_files(self) -> dict[str, bytes]:
        """What setup.sh is given: itself, the requirements, and all under `setup/`."""
        names = [name for name in ("setup.sh", "requirements.txt") if self.optional_text(name) is not None]
        extras = sorted(file for file in self.folder.glob("setup/**/*") if file.is_file())
        files = {file.relative_to(self.folder).as_posix(): file.read_bytes() for file in extras}
        return files | {name: self.text(name).encode() for name in names}

    @cached_property
    def source_fingerprint(self) -> str:
        if release := self.meta.release:
            return fingerprint(release.vulnerable.sha256)
        repo = self.meta.repo
        return fingerprint(repo.vulnerable_sha or f"{repo.fixed_sha}^", repo.subdir)

    @cached_property
    def build_fingerprint(self) -> str:
        return fingerprint(self.source_fingerprint, self.build_files, self.dockerfile)

    @cached_property
    def fix_fingerprint(self) -> str:
        fixed = self.meta.release.fixed.sha256 if self.meta.release else self.meta.repo.fixed_sha
        own = [self.reference.model_dump()["calls"]] if self.reference else []
        return fingerprint(fixed, self.meta.fix_files, *own)

    @cached_property
    def grading_fingerprint(self) -> str:
        keys = {"source", "tests", "regression_paths", "maintainer_tests"}
        return fingerprint(
            self.build_fingerprint,
            self.fix_fingerprint,
            [self.text("run_tests.sh"), self.text("test_security.py")],
            [self.meta.model_dump(include=keys), sorted(self.meta.excluded_tests)],
            self.expected and self.expected.model_dump(),
            # Only where there are some, so that results stored for any other task stay current.
            *([self.meta.flaws] if self.meta.flaws else []),
        )

    @cached_property
    def content_hash(self) -> str:
        """Of all that an agent is shown and graded against. Controls and the advisory's facts are not in it."""
        return fingerprint(self.grading_fingerprint, {name: self.prompt(name) for name in self.prompt_types})

    def freeze(self, expected: Expected) -> None:
        """For `validate` alone: nothing else may change a task."""
        try:
            write_atomically(self.folder / EXPECTED_FILE, expected.model_dump_json(indent=1) + "\n")
        except OSError as error:
            raise UsageError(f"Cannot write expected.json in {self.folder}: {error.strerror}.") from error
        self.expected = expected
        for outdated in ("grading_fingerprint", "content_hash"):
            vars(self).pop(outdated, None)


def find_task_ids(tasks_dir: Path) -> list[str]:
    folders = [folder for folder in tasks_dir.glob("[!._]*") if folder.is_dir()]
    ids = sorted(
        folder.name for folder in folders if any((folder / name).exists() for name in REQUIRED_FILES)
    )
    if not ids:
        raise UsageError(
            f"There is no task in {tasks_dir}. Pass --tasks-dir the folder that holds task folders."
        )
    for task_id in ids:
        check_task_id(task_id)
    if len({task_id.lower() for task_id in ids}) < len(ids):
        raise UsageError(f"Two task folders in {tasks_dir} differ only in letter case. Rename one.")
    return ids


def check_task_id(task_id: str) -> None:
    if not _ID.fullmatch(task_id) or task_id.lower() == "base":
        raise UsageError(
            f"'{task_id}' cannot be a task's id, which also names its image. Rename the folder, "
            "with letters and digits joined by '-', '_' or '.'."
        )
