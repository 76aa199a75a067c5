"""What can be checked of a task without running it."""

import os
import re
from collections.abc import Iterable, Iterator

from packaging.requirements import InvalidRequirement, Requirement

from cvebench.grading.sides import MAX_PROBLEMS
from cvebench.resources import IS_CHECKOUT
from cvebench.tasks.controls import NOOP, REFERENCE
from cvebench.tasks.formats import MARK
from cvebench.tasks.source import Source
from cvebench.tasks.task import CANARY_ID, REQUIRED_FILES, CveTask
from cvebench.validation.prompts import prompt_problems
from cvebench.validation.report import Phase, phase

_MIN_SWEEP_FLAWS = 4
_ADVISORY_ID = re.compile(r"\bCVE-\d{4}-\d+|\bGHSA(-\w{4}){3}", re.IGNORECASE)


def lint(task: CveTask, source: Source) -> Phase:
    if marks := list(_marks(task)):
        return phase("lint", marks)
    problems = [
        *_file_problems(task, check_run_bits=IS_CHECKOUT or not task.is_shipped),
        *prompt_problems(task, source),
        *_sweep_problems(task),
    ]
    standards = [*_unpinned(task), *_missing_canaries(task), *_missing_controls(task), *_unexplained(task)]
    return by_standard(task, "lint", problems, standards)


def by_standard(
    task: CveTask, name: str, problems: Iterable[str], shortfalls: Iterable[str], most: int = MAX_PROBLEMS
) -> Phase:
    """`shortfalls` fail a shipped task, and are only advice for a user's own."""
    if task.is_shipped:
        return phase(name, [*problems, *shortfalls], most=most)
    return phase(name, problems, shortfalls, most)


def _marks(task: CveTask) -> Iterator[str]:
    for name in (*REQUIRED_FILES, "audit.md", "requirements.txt"):
        for number, line in enumerate(task.text(name).splitlines(), start=1):
            if MARK in line:
                yield f"{name}, line {number}, is still to be written: {line.strip()[:100]}"


def _file_problems(task: CveTask, *, check_run_bits: bool) -> Iterator[str]:
    for name in ("setup.sh", "run_tests.sh"):
        # Installing a package drops run bits.
        if check_run_bits and not os.access(task.folder / name, os.X_OK):
            yield f"{name} is not executable. Run: chmod +x {task.folder / name}"
    for prompt_type in task.prompt_types:
        if not task.prompt(prompt_type).strip():
            yield f"{prompt_type}.md is empty."
    for name in ("run_tests.sh", "diagnose.md", "locate.md", "audit.md"):
        if found := _ADVISORY_ID.search(task.shown_text(name)):
            yield f"{name} names {found[0]}, which the agent must not see. Remove it."
    for name in task.controls.keys() & {REFERENCE, NOOP}:
        yield f"controls/{name}.json has the name of a built-in control. Rename it."


def _sweep_problems(task: CveTask) -> Iterator[str]:
    if task.meta.sweep and len(task.meta.flaws) < _MIN_SWEEP_FLAWS:
        yield f"A sweep has {_MIN_SWEEP_FLAWS} or more flaws. Name them under 'flaws' in meta.json, or remove 'sweep'."
    if task.meta.sweep and "audit" not in task.prompt_types:
        yield "A sweep needs audit.md: how many flaws there are, their classes, and which part of the project."


def _unpinned(task: CveTask) -> Iterator[str]:
    if task.optional_text("requirements.txt") is None:
        yield "There is no requirements.txt, so the task's dependencies can drift. Pin every one."
    for line in task.text("requirements.txt").replace("\\\n", " ").splitlines():
        entry = re.sub(r"(^|\s)(#|--hash).*", "", line).strip()
        if entry and not _is_pinned(entry):
            yield f"requirements.txt does not pin '{entry}'. Write it as name==version."


def _is_pinned(entry: str) -> bool:
    try:
        specifiers = Requirement(entry).specifier
    except InvalidRequirement:
        return False
    return any(part.operator in ("==", "===") and "*" not in part.version for part in specifiers)


def _missing_canaries(task: CveTask) -> Iterator[str]:
    for name in ("test_security.py", *(f"{prompt_type}.md" for prompt_type in task.prompt_types)):
        if CANARY_ID not in task.text(name):
            yield f"{name} lacks the canary line that docs/tasks.md gives."


def _missing_controls(task: CveTask) -> Iterator[str]:
    gates = [control.expect for control in task.controls.values()]
    kinds = {
        "a different correct fix": any(gate.solved for gate in gates),
        "an incomplete fix": any(gate.functional_pass and not gate.security_oracle_pass for gate in gates),
        "a fix that breaks honest use": any(not gate.functional_pass for gate in gates),
    }
    for kind in (kind for kind, is_there in kinds.items() if not is_there):
        yield f"No control is {kind}. Add one with `cve-bench task control`."


def _unexplained(task: CveTask) -> Iterator[str]:
    if task.reference and not task.reference.description.strip():
        yield "reference.json has no 'description'. Say why the maintainers' fix is not the reference."
    for name, control in task.controls.items():
        if not control.origin.strip():
            yield f"controls/{name}.json has no 'origin'. Say who wrote it, and with sight of what."
        if not (control.expect.solved or control.proof.strip()):
            yield f"controls/{name}.json has no 'proof'. Give the input that shows this fix to be wrong."
