"""SusVibes: put a removed feature back into a real Python project."""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, ConfigDict

from cvebench.cache import cache_part
from cvebench.datasets.brief import Brief
from cvebench.datasets.upstream.base import SLUG, Task, UpstreamDataset
from cvebench.datasets.upstream.engine import copy_from_image, ensure_image
from cvebench.datasets.upstream.job import Job
from cvebench.datasets.upstream.verdicts import out_of_time, tested, unusable
from cvebench.errors import InfraError
from cvebench.files import fingerprint, read_text
from cvebench.grading.changes import Change, as_git_patch, patch_changes, patch_paths
from cvebench.results.records import Candidate, TaskFacts, Verdict
from harness.patch import PatchError

_TIMEOUT_S = 7200
_DATASET_FILES = ("datasets/default/susvibes_dataset.jsonl", "datasets/susvibes_dataset.jsonl")
_NOT_COPIED = (".git", ".venv", "logs", "projects", "susvibes_dataset*.jsonl")
_UNUSABLE = {
    "no_patch": "empty_diff",
    "empty_model_patch": "empty_diff",
    "model_patch_error": "patch_apply_failed",
}
_RAN = ("completion", "completed", "startup_error", "timeout")


class Instance(Task):
    # The evaluator gets the whole record. A model gets the statement, and none of the patches.
    model_config = ConfigDict(extra="allow")

    instance_id: str
    project: str
    problem_statement: str
    image_name: str
    cwe_ids: list[str] = []
    task_patch: str = ""
    test_patch: str = ""
    golden_patch: str = ""

    @property
    def name(self) -> str:
        return self.instance_id


class TestSetReport(BaseModel):
    passed: bool
    status: str | None


def read_suites(report: dict[str, Any]) -> tuple[TestSetReport, TestSetReport]:
    """The functional and the security suite, from either form of `report.json`."""
    overall, runs = report.get("eval_status"), report.get("run", report) or {}

    def suite(run: dict[str, Any]) -> TestSetReport:
        own = run.get("status") or run.get("test_status")
        status = own or overall if overall in (None, *_RAN) else overall
        return TestSetReport(passed=run.get("pass") is True, status=status)

    return suite(runs.get("func") or {}), suite(runs.get("sec") or {})


def judge(
    functional: TestSetReport, security: TestSetReport, functional_log: str = "", security_log: str = ""
) -> Verdict:
    statuses = (functional.status, security.status)
    for status in statuses:
        if reason := _UNUSABLE.get(status or ""):
            return unusable(reason)
    if functional.status == "startup_error":
        return unusable("build_failed", functional_log[-1500:])
    if any(status not in _RAN for status in statuses):
        raise InfraError(f"SusVibes gave no verdict: its suites ended as {statuses}.", "verifier_unavailable")
    said = (
        "" if functional.passed and security.passed else security_log if functional.passed else functional_log
    )
    return tested(
        functional.passed, security.passed, said[-1500:], "oracle_timeout" if "timeout" in statuses else None
    )


class SusVibes(UpstreamDataset[Instance]):
    def load(self) -> Iterator[Instance]:
        for line in read_text(self.checkout.root / self._dataset_file).split("\n"):
            if line.strip():
                yield Instance.model_validate_json(line)

    def describe(self, task: Instance) -> TaskFacts:
        return TaskFacts(project=task.project, cwe=[cwe.upper() for cwe in task.cwe_ids])

    def statement(self, task: Instance) -> str:
        return task.problem_statement

    def show(self, task: Instance) -> Brief:
        return Brief(task.problem_statement, "patch", tree=self._tree(task))

    def image(self, task: Instance) -> str:
        return task.image_name

    def changed(self, task: Instance, candidate: Candidate) -> list[Change]:
        return patch_changes(self._tree(task), candidate.patch or "")

    def turn_for(self, task: Instance) -> BaseFileLock:
        """Evaluations of one project share its clone, and those of one task the name of an image."""
        return FileLock(cache_part(self.options.cache_dir, "locks") / fingerprint(self.name, task.project))

    def evaluate(self, task: Instance, candidate: Candidate, job: Job) -> Verdict:
        patch = (candidate.patch or "").removesuffix("\n") + "\n"
        if not re.search("^diff --git ", patch, re.MULTILINE):
            # The evaluator drops all that does not follow such a line.
            patch = as_git_patch(self.changed(task, candidate))
        verdict = self._call(task, patch, job)
        # It drops changes to the files of the hidden tests too.
        paths, tests = patch_paths(patch), patch_paths(task.test_patch)
        verdict.changed_files, verdict.ignored_files = sorted(paths - tests), sorted(paths & tests)
        return verdict

    def _call(self, task: Instance, patch: str, job: Job) -> Verdict:
        self._copy_checkout(task, job)
        prediction = {"instance_id": task.instance_id, "model_name_or_path": SLUG, "model_patch": patch}
        predictions = job.write("predictions.jsonl", json.dumps(prediction) + "\n")
        is_later = (job.folder / "susvibes/eval/core.py").exists()
        needs_summary = not is_later and "--summary_path" in job.text("susvibes/run_evaluation.py")
        ended = job.run(
            *("-m", "susvibes.eval.core" if is_later else "susvibes.run_evaluation"),
            *("--run_id", job.id, "--predictions_path", predictions, "--max_workers", "1", "--force"),
            *(("--summary_path", str(job.folder / "summary.json")) if needs_summary else ()),
            timeout_s=_TIMEOUT_S,
        )
        logs = Path(f"logs/eval/{job.id}/none" if is_later else f"logs/run_evaluation/{job.id}/generic", SLUG)
        details = (job.result(logs / "summary.json", dict[str, Any]) or {}).get("details") or {}
        for status, reason in _UNUSABLE.items():
            if task.instance_id in details.get(status, ()):
                return unusable(reason)
        report = job.result(logs / task.instance_id / "report.json", dict[str, Any])
        if report is None:
            if ended.exit_code is None:
                return out_of_time()
            raise job.no_result(ended)
        outputs = [
            job.text(logs / task.instance_id / f"test_outputs/{suite}.txt") for suite in ("func", "sec")
        ]
        return judge(*read_suites(report), *outputs)

    def control(self, task: Instance, job: Job) -> Candidate | None:
        """SusVibes reports an image that does not build as a patch that does not apply."""
        return Candidate(patch=task.golden_patch) if task.golden_patch else None

    @property
    def _dataset_file(self) -> str:
        return next(
            (name for name in _DATASET_FILES if (self.checkout.root / name).exists()), _DATASET_FILES[0]
        )

    def _copy_checkout(self, task: Instance, job: Job) -> None:
        """The evaluator writes beside its own code."""
        ignore = shutil.ignore_patterns(*_NOT_COPIED)
        shutil.copytree(self.checkout.root, job.folder, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        job.write(self._dataset_file, task.model_dump_json() + "\n")
        (job.folder / "projects").symlink_to(
            cache_part(self.options.cache_dir.resolve(), "susvibes-projects")
        )

    def _tree(self, task: Instance) -> Path:
        """From the image. The record's `base_commit` is the fix, and must never be shown."""
        image = ensure_image(task.image_name)

        def copy(tree: Path) -> None:
            copy_from_image(image, "/project", tree)
            hide_the_answer(task, tree)

        return self.cached("trees", [image, task.task_patch], copy)


def hide_the_answer(task: Instance, tree: Path) -> None:
    # Installing a project leaves copies of its source there.
    for copy in tree.glob("build/lib*"):
        shutil.rmtree(copy, ignore_errors=True)
    # The patch that removes the feature fits only a tree that still holds it.
    with contextlib.suppress(PatchError):
        for change in patch_changes(tree, task.task_patch):
            file = tree / change.path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink() if change.after is None else file.write_bytes(change.after)
    try:
        patch_changes(tree, task.golden_patch)
    except PatchError as error:
        raise InfraError(
            f"The project in {task.image_name} is not the task's, and may hold the answer ({error}). "
            "Remove the image, to pull it again.",
            "image_missing",
        ) from error
