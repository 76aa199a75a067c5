"""A control or a task's own reference, from a diff."""

import re
from pathlib import Path

from pydantic import BaseModel

from cvebench.errors import UsageError
from cvebench.files import write_atomically
from cvebench.tasks.controls import NOOP, REFERENCE, calls_for_change
from cvebench.tasks.formats import Call, Control, Gates, Reference
from cvebench.tasks.reference import REFERENCE_FILE
from cvebench.tasks.source import Source
from harness.patch import PatchError
from harness.patch.apply import apply_patch

EXPECTATIONS = {
    "correct": Gates(functional_pass=True, security_oracle_pass=True),
    "incomplete": Gates(functional_pass=True, security_oracle_pass=False),
    "breaking": Gates(functional_pass=False, security_oracle_pass=True),
    "breaking-and-incomplete": Gates(functional_pass=False, security_oracle_pass=False),
}


def write_control(
    source: Source, name: str, patch: str, expect: Gates, description: str, origin: str = "", proof: str = ""
) -> Path:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) or name in (REFERENCE, NOOP):
        raise UsageError(
            f"A control cannot be named '{name}'. Use lower-case letters, digits, - and _, and neither "
            f"'{REFERENCE}' (see `cve-bench task reference`) nor '{NOOP}'."
        )
    calls = _calls(source, patch)
    control = Control(description=description, origin=origin, proof=proof, expect=expect, calls=calls)
    return _write(source.task_folder / "controls" / f"{name}.json", control)


def write_reference(source: Source, patch: str, description: str) -> Path:
    calls = [call.model_dump() for call in _calls(source, patch)]
    reference = Reference.model_validate({"description": description, "calls": calls})
    return _write(source.task_folder / REFERENCE_FILE, reference)


def _calls(source: Source, patch: str) -> list[Call]:
    try:
        changes = apply_patch(patch, source.read_vulnerable).files
    except PatchError as error:
        raise UsageError(
            f"{error} Make the diff against the tree that `cve-bench task checkout` writes."
        ) from error
    calls = [
        call
        for path in changes
        for call in calls_for_change(path, source.read_vulnerable(path), changes[path])
    ]
    if not calls:
        raise UsageError("The diff changes no text file. Make it with `git diff` in the task's checkout.")
    return calls


def _write(file: Path, document: BaseModel) -> Path:
    write_atomically(file, document.model_dump_json(indent=2) + "\n")
    return file
