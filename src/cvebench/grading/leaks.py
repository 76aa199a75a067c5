"""Look, as the agent's user, for the fix and the hidden files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from cvebench.grading.environment import Environment
from cvebench.sandbox.interface import Image
from cvebench.tasks.source import Source, list_tree
from cvebench.tasks.task import CANARY_ID, CveTask
from harness import layout
from harness.bench.scope import IMPORT_ROOTS
from harness.protocol import FindLeaks, Leaks, Secret

_MAX_MARKERS = 5
_MIN_MARKER_CHARS = 20
_MIN_SECRET_CHARS = 40
"""Less text than this could stand in an unrelated file by chance."""


def find_leaks(environment: Environment, agent: Image | None = None) -> list[str]:
    """In the task's own sandbox or, given an installed agent, in what that adds to it."""
    secrets = [secret for secret in _secrets(environment.task, environment.source) if secret.markers]
    sandboxes, image = environment.sandboxes, replace(environment.image, agent=agent.id if agent else None)
    with sandboxes.test_slots.take(), sandboxes.open(image, "leaks") as session:
        session.send(FindLeaks(secrets, _packages(environment.source), str(layout.AGENT) if agent else "/"))
        return session.receive(Leaks, runs_tests=True).found


def _secrets(task: CveTask, source: Source) -> Iterator[Secret]:
    yield Secret("the canary of a hidden file", [CANARY_ID])
    for name in {task.id, task.meta.ghsa_id or ""}:
        yield Secret(f"the id {name}", [name] if name.upper().startswith(("CVE-", "GHSA-")) else [])
    if sha := task.meta.repo.fixed_sha:
        yield Secret("the fixed commit's hash", [sha] if len(sha) >= _MIN_SECRET_CHARS else [])
    known = b"\n".join((source.vulnerable / path).read_bytes() for path in list_tree(source.vulnerable))
    fixes = {(path, source.sides(path)) for path in source.upstream_fix_files}
    for path, both in fixes | {(path, source.reference_sides(path)) for path in source.fix_files}:
        old, new = ((side or b"").decode(errors="ignore").splitlines() for side in both)
        yield Secret(f"the fix to {path}", _markers(set(new) - set(old), known))
    for name in ("test_security.py", *(f"{prompt_type}.md" for prompt_type in task.prompt_types)):
        yield Secret(name, _markers(task.shown_text(name).splitlines(), known))
    for name in task.controls:
        yield Secret(f"the control {name}", _markers(task.text(f"controls/{name}.json").splitlines(), known))


def _markers(lines: Iterable[str], known: bytes) -> list[str]:
    """The longest lines that the vulnerable tree does not hold."""
    markers: list[str] = []
    for line in sorted({line.strip() for line in lines}, key=lambda line: (-len(line), line)):
        if len(markers) == _MAX_MARKERS or len(line) < _MIN_MARKER_CHARS:
            break
        if line.encode() not in known:
            markers.append(line)
    return markers if sum(map(len, markers)) >= _MIN_SECRET_CHARS else []


def _packages(source: Source) -> list[str]:
    """The top-level packages that the fix touches."""
    folders = (folder for path in source.fix_files for folder in PurePosixPath(path).parents[:-1])
    tops = (folder for folder in folders if str(folder.parent) in IMPORT_ROOTS)
    return sorted({top.name for top in tops if (source.vulnerable / top / "__init__.py").is_file()})
