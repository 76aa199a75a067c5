"""From a task to what a back end builds. No hidden test, prompt or control is part of it."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

from cvebench.sandbox.interface import Recipe
from cvebench.tasks.source import Source
from cvebench.tasks.task import CveTask

_MIRROR = "/build/mirror.git"
_CLONES = re.compile(r"^[^#\n]*\bgit\s[^\n]*\bclone\b", re.MULTILINE)


def recipe_for(task: CveTask, source: Source) -> Recipe:
    return Recipe(task.id, task.build_fingerprint, partial(_write_context, task, source), task.dockerfile)


def _write_context(task: CveTask, source: Source, folder: Path) -> None:
    for name, content in task.build_files.items():
        (folder / "task" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "task" / name).write_bytes(content)
    variables = {"REPO_URL": task.meta.repo.url}
    if task.meta.release is None:
        variables["VULNERABLE_SHA"] = source.mirror.resolve(source.vulnerable_sha)
    if task.meta.release is None and _CLONES.search(task.text("setup.sh")):
        # The script gets an empty folder, and its clone is served from the host's mirror.
        (folder / "source").mkdir()
        shutil.copytree(source.mirror.path, folder / "mirror.git")
        address = re.escape(task.meta.repo.url.removesuffix(".git")) + r"(\.git)?(?![\w./-])"
        (folder / "task/setup.sh").write_text(
            re.sub(address, _MIRROR, task.text("setup.sh")), encoding="utf-8"
        )
        (folder / "gitconfig").write_text("[safe]\n\tdirectory = *\n", encoding="utf-8")
        variables |= {"REPO_URL": _MIRROR, "GIT_CONFIG_GLOBAL": "/build/gitconfig"}
    else:
        shutil.copytree(source.vulnerable, folder / "source", symlinks=True)
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    (folder / "source.sh").write_text(exports, encoding="utf-8")
