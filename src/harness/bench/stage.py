"""Put a candidate's source changes into the tree. None of its code has run when this is done."""

from dataclasses import dataclass, field

from harness.bench.review import review_flags
from harness.bench.scope import Scope
from harness.patch import PatchError
from harness.patch.apply import apply_patch
from harness.workspace import Workspace


@dataclass(frozen=True)
class Staged:
    changed: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    failure_reason: str | None = None
    failure_detail: str | None = None
    review_flags: list[str] = field(default_factory=list)


def stage_patch(patch: str, workspace: Workspace, scope: Scope) -> Staged:
    def accept(path: str) -> bool:
        # A link could lead out of the tree, or from source to a test.
        return workspace.resolve(path) == path and scope.accepts(path)

    if not patch.strip():
        return Staged()
    try:
        applied = apply_patch(patch, workspace.read, accept)
        before = {path: workspace.read(path) for path in applied.files}
        for path, content in sorted(applied.files.items(), key=lambda change: change[1] is not None):
            workspace.write(path, content)
    except PatchError as error:
        return Staged(failure_reason=error.reason, failure_detail=str(error))
    except OSError as error:
        return Staged(
            failure_reason="patch_apply_failed", failure_detail=f"{error.filename}: {error.strerror}"
        )
    flags = review_flags(before, applied.files, workspace.root)
    return Staged(sorted(applied.files), sorted(applied.ignored), review_flags=flags)
