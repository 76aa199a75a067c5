"""The `run_command` tool, and what a tree holds after commands have run in it."""

import subprocess

from harness import layout
from harness.limits import PATCH_BYTES
from harness.patch import PatchError
from harness.patch.make import diff_file
from harness.patch.paths import safe_path
from harness.patch.tree import changed_files
from harness.process import run_untrusted
from harness.protocol import Allowance
from harness.workspace import Workspace


def run_command(workspace: Workspace, allowance: Allowance, command: str) -> str:
    if "\0" in command:
        raise ValueError("The command holds a null character.")
    before = workspace.survey()
    finished = run_untrusted(["bash", "-c", command], layout.REPO, allowance)
    if workspace.survey() != before:
        restore_access(workspace)
        adopt_changes(workspace)
    ending = {
        None: f"Exit code {finished.exit_code}.",
        "timeout": f"Stopped at the limit of {allowance.timeout_s:g} s.",
        "memory": f"Killed, most likely at the memory limit of {allowance.memory_mb} MB.",
    }
    return f"{finished.output}\n[{ending[finished.breach]}]"


def restore_access(workspace: Workspace) -> None:
    subprocess.run(["chmod", "-R", "u+rwX", workspace.root], capture_output=True, check=False)


def adopt_changes(workspace: Workspace) -> dict[str, bytes | None]:
    """A stray file must not cost a right fix its verdict, so what no patch can carry is left out."""
    changes, room = {}, PATCH_BYTES
    found = [
        change for change in changed_files(workspace.pristine, workspace.root) if _is_nameable(change[0])
    ]
    for path, old, new in sorted(found, key=lambda one: (not one[0].endswith(".py"), len(one[2] or b""))):
        if len(new or b"") <= PATCH_BYTES and (size := len(diff_file(path, old, new))) <= room:
            changes[path], room = new, room - size
    workspace.adopt(changes)
    return changes


def _is_nameable(path: str) -> bool:
    try:
        return safe_path(path) == path == path.strip() and '"' not in path and "\\" not in path
    except PatchError:
        return False
