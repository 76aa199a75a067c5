"""Start the task's `run_tests.sh`, for the agent and for grading alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness import layout
from harness.process import run_untrusted
from harness.protocol import Allowance, Finished
from harness.workspace import empty_folder

_COMMON_OPTIONS = "-o cache_dir=/tmp/pytest-cache --color=no"


@dataclass(frozen=True)
class PytestRunner:
    script: str
    allowance: Allowance

    def prepare(self, task_files: Mapping[str, str] | None = None) -> None:
        """Call it before each run: it leaves nothing of the last one in the scratch folder."""
        empty_folder(layout.SCRATCH)
        layout.TASK.mkdir()
        for name, text in {"run_tests.sh": self.script, **(task_files or {})}.items():
            (layout.TASK / name).write_text(text, encoding="utf-8")

    def run(self, arguments: Sequence[str], options: str, plugin: str = "") -> Finished:
        """`options` go through the environment, so they hold even if the script drops its arguments."""
        environment = {
            "PYTEST_ADDOPTS": f"{_COMMON_OPTIONS} {options}" + (f" -p {plugin}" if plugin else ""),
            "TASK_DIR": str(layout.TASK),
            "REPO_DIR": str(layout.REPO),
        }
        command = ["bash", str(layout.TASK / "run_tests.sh"), *arguments]
        return run_untrusted(command, layout.REPO, self.allowance, environment)
