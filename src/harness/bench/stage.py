"""Put a candidate's source changes into the tree. None of its code has run when this is done."""

import base64

from harness import layout
from harness.bench.review import review_flags
from harness.bench.scope import Scope, installed_names
from harness.patch import PatchError
from harness.patch.apply import apply_patch
from harness.protocol import Staged, StagedFile, StagePatch
from harness.workspace import Workspace


def stage_patch(request: StagePatch, workspace: Workspace) -> Staged:
    scope = Scope(workspace.pristine, request.source, request.tests, installed_names(layout.VENV))

    def accept(path: str) -> bool:
        # A link could lead out of the tree, or from source to a test.
        return workspace.resolve(path) == path and scope.accepts(path)

    if not request.patch.strip():
        return Staged()
    try:
        applied = apply_patch(request.patch, workspace.read, accept)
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
    wanted = applied.files if request.wants_files else {}
    files = {path: StagedFile(_encoded(before[path]), _encoded(after)) for path, after in wanted.items()}
    return Staged(sorted(applied.files), sorted(applied.ignored), review_flags=flags, files=files)


def _encoded(content: bytes | None) -> str | None:
    return None if content is None else base64.b64encode(content).decode()
