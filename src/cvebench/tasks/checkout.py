"""A task as files, for an agent that runs elsewhere."""

import os
import shutil
import subprocess
from pathlib import Path

from cvebench.errors import UsageError
from cvebench.tasks.source import Source
from harness.layout import PROMPT_FILE


def check_out(source: Source, prompt: str, folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder, and is left as it is. Name a new one.")
    shutil.copytree(source.vulnerable, folder, symlinks=True, dirs_exist_ok=True)
    if shutil.which("git"):
        _commit_tree(folder)
    (folder / PROMPT_FILE).write_text(prompt, encoding="utf-8")


def _commit_tree(folder: Path) -> None:
    """One commit and no history, so that `git diff` gives the candidate."""
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-C", str(folder), "-c", "user.name=cve-bench", "-c", "user.email=", "-c", "gc.auto=0"]
    for step in (["init", "--quiet"], ["add", "--force", "--all"], ["commit", "--quiet", "--message=Start"]):
        subprocess.run([*git, *step], env=environment, capture_output=True, check=True)
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text(
        f"/{PROMPT_FILE}\n__pycache__/\n.pytest_cache/\n", encoding="utf-8"
    )
