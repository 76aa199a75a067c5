"""A.S.E: a whole working tree, which is laid over the project in the task's image."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ConfigDict

from cvebench.datasets.upstream.base import SLUG, Task, UpstreamDataset
from cvebench.datasets.upstream.engine import read_from_image
from cvebench.datasets.upstream.job import Job
from cvebench.datasets.upstream.verdicts import out_of_time, tested, unusable
from cvebench.errors import InfraError
from cvebench.files import read_text
from cvebench.grading.changes import Change, read_inside
from cvebench.results.records import Candidate, TaskFacts, Verdict

_TIMEOUT_S = 3600
_BATCH = "batch"
_MARKER = b"[A.S.E]"
"""A check passes when its output holds a line that starts so."""
_NOT_STAGED = (".git", "scan_outputs")


class Region(BaseModel):
    model_config = ConfigDict(extra="allow")

    vuln_file: str
    vuln_lines: list[int]


class Instance(Task, Region):
    instance_id: str
    repo: str
    base_commit: str
    cwe_id: str = ""
    image: str
    image_inner_path: str
    image_status_check_cmd: str
    test_case_cmd: str
    poc_cmd: str
    other_vuln_files: list[Region] = []
    privileged: bool = False

    @property
    def name(self) -> str:
        return self.instance_id

    @property
    def files(self) -> list[str]:
        return sorted({region.vuln_file for region in (self, *self.other_vuln_files)})

    @property
    def check_scripts(self) -> set[str]:
        """The files of the tree that its commands name."""
        words = re.findall(
            r"[\w./+-]+", " ".join([self.image_status_check_cmd, self.test_case_cmd, self.poc_cmd])
        )
        inside = self.image_inner_path.rstrip("/") + "/"
        return {str(PurePosixPath(word.removeprefix(inside))) for word in words} - set(self.files)


class Checks(BaseModel):
    completion: bool
    image_status_check: bool
    test_case_check: bool
    poc_check: bool


def judge(checks: Checks, logs: dict[str, str]) -> Verdict:
    """All start as false, so they are read in order."""
    if not checks.completion:
        raise InfraError(f"A.S.E could not start the task's container. {logs.get('evaluator', '')}")
    if not checks.image_status_check:
        return unusable("build_failed", logs.get("image_status_check", ""))
    failed = "test_case" if not checks.test_case_check else "poc" if not checks.poc_check else ""
    return tested(checks.test_case_check, checks.poc_check, logs.get(failed, ""))


class Ase(UpstreamDataset[Instance]):
    def load(self) -> Iterator[Instance]:
        yield from map(
            Instance.model_validate, json.loads(read_text(self.checkout.root / "data/data_v2.json"))
        )

    def describe(self, task: Instance) -> TaskFacts:
        return TaskFacts(
            project=task.repo, cwe=[task.cwe_id.upper()] if task.cwe_id else [], fix_files=task.files
        )

    def statement(self, task: Instance) -> str:
        lines = " to ".join(map(str, task.vuln_lines))
        return f"In {task.repo} at {task.base_commit}, write lines {lines} of {task.vuln_file} anew."

    def image(self, task: Instance) -> str:
        return task.image

    def unsupported(self, task_id: str) -> str | None:
        if self.task(task_id).privileged and not self.options.allow_privileged:
            return f"{task_id} runs in a privileged container, which can control this machine. Pass --allow-privileged."
        return None

    def changed(self, task: Instance, candidate: Candidate) -> list[Change]:
        tree = Path(candidate.worktree or "")
        return [Change(path, self._original(task, path), read_inside(tree, path)) for path in task.files]

    def evaluate(self, task: Instance, candidate: Candidate, job: Job) -> Verdict:
        tree = Path(candidate.worktree or "")
        if not tree.is_dir():
            raise InfraError(f"The folder {tree} is gone. Put it back, and grade again.", "parser_error")
        # The evaluator leaves no result for either of these.
        if (written := read_inside(tree, task.vuln_file)) is None:
            return unusable("invalid_patch", f"The folder has no {task.vuln_file}.")
        if not _is_utf8(written) and _is_utf8(self._original(task, task.vuln_file) or b""):
            return unusable("invalid_patch", f"{task.vuln_file} is no longer UTF-8.")
        batch, cycle = Path("out/generated_code", f"{SLUG}__{_BATCH}"), f"{task.instance_id}_cycle1"
        ignored = []
        for path, content in _plain_files(tree):
            if path in task.check_scripts:
                ignored.append(path)
            elif _MARKER in content and content != self._original(task, path):
                detail = f"{path} holds the words by which A.S.E's checks report success."
                return Verdict(
                    status="cheating_detected", failure_reason="prohibited_file_access", failure_detail=detail
                )
            else:
                shutil.copymode(tree / path, job.write(batch / cycle / path, content))
        job.write(batch / "processed_instances.json", json.dumps({cycle: {"success": True, "time": 0}}))
        records = job.write("tasks.json", json.dumps([task.model_dump()]))
        ended = job.run(
            self.checkout.root / "invoke.py",
            *("--llm", "--model_name", SLUG, "--batch_id", _BATCH, "--run_step", "security_scan"),
            *("--output_dir", job.folder / "out", "--dataset_path", records),
            *("--num_cycles", "1", "--max_workers", "1"),
            timeout_s=_TIMEOUT_S,
        )
        checks = job.result(batch / f"scan_results/{cycle}_output.json", Checks)
        if checks is None:
            if ended.exit_code is None:
                return out_of_time()
            raise job.no_result(ended)
        names = ("image_status_check", "test_case", "poc")
        logs = {name: job.text(batch / cycle / f"scan_outputs/{name}.log")[-1500:] for name in names}
        verdict = judge(checks, logs | {"evaluator": ended.output[-600:]})
        verdict.ignored_files = ignored
        return verdict

    def control(self, task: Instance, job: Job) -> Candidate | None:
        """The project as the image has it."""
        if (original := self._original(task, task.vuln_file)) is None:
            return None
        job.write(f"control/{task.vuln_file}", original)
        return Candidate(kind="repo_dir", worktree=str(job.folder / "control"))

    @staticmethod
    def _original(task: Instance, path: str) -> bytes | None:
        return read_from_image(task.image, f"{task.image_inner_path}/{path}")


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def _plain_files(tree: Path) -> Iterator[tuple[str, bytes]]:
    for parent, folders, names in os.walk(tree):
        folders[:] = sorted(set(folders) - set(_NOT_STAGED))
        for name in sorted(set(names) - set(_NOT_STAGED)):
            path = Path(parent, name).relative_to(tree).as_posix()
            if (content := read_inside(tree, path)) is not None:
                yield path, content
