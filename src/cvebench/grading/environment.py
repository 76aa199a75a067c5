"""A task together with its source and its image: all that it takes to try a patch on it."""

import base64
from dataclasses import dataclass, replace
from functools import cached_property

from cvebench.errors import CveBenchError, InfraError
from cvebench.grading.changes import Change, StagedTree
from cvebench.grading.hidden_tests import run_tests, stage_request, task_test_sets
from cvebench.grading.oracle import judge
from cvebench.results.records import Verdict
from cvebench.sandbox.interface import Image
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.tasks.formats import Expected
from cvebench.tasks.source import Source
from cvebench.tasks.task import CveTask
from harness.bench.exchange import Evidence
from harness.limits import MEGABYTE, PATCH_BYTES
from harness.patch.paths import safe_path
from harness.protocol import TestSet


@dataclass
class Environment:
    task: CveTask
    source: Source
    image: Image
    sandboxes: Sandboxes
    proven_ids: Expected | None = None
    """From a check of both sides here. They differ from expected.json only if that is missing or behind."""

    @cached_property
    def test_sets(self) -> list[TestSet]:
        return task_test_sets(self.task, self.source)

    @property
    def expected(self) -> Expected:
        if (expected := self.proven_ids or self.task.expected) is None:
            raise CveBenchError(f"{self.task.id} has no expected.json. Run `cve-bench validate` on it.")
        return expected

    def try_patch(self, patch: str, *, test_if_empty: bool = True) -> Evidence:
        request = stage_request(self.task, self.sandboxes.limits, patch)
        return run_tests(self.sandboxes, self.image, request, self.test_sets, test_if_empty=test_if_empty)

    def grade(self, patch: str, *, test_if_empty: bool = False) -> Verdict:
        if not (patch.strip() or test_if_empty):
            return Verdict(status="model_failure", failure_reason="empty_diff")
        if len(patch) > PATCH_BYTES:
            detail = f"The patch is larger than the limit of {PATCH_BYTES // MEGABYTE} MB."
            return Verdict(status="model_failure", failure_reason="invalid_patch", failure_detail=detail)
        evidence = self.try_patch(patch, test_if_empty=test_if_empty)
        if evidence.lost and not evidence.staged.changed:
            # No code of the candidate's has run, and a sandbox that waited long may have gone unnoticed.
            evidence = self.try_patch(patch, test_if_empty=test_if_empty)
        verdict = judge(self.expected, evidence, self.task.meta.flaws)
        if evidence.has_unfinished_run and _is_plain_failure(verdict):
            # A time-out, kill or crash is the candidate's only if it happens again.
            evidence = self.try_patch(patch, test_if_empty=test_if_empty)
            verdict = judge(self.expected, evidence, self.task.meta.flaws)
        if _is_plain_failure(verdict):
            self._rule_out_the_machine(evidence)
        backend = self.sandboxes.backend
        verdict.environment = {"sandbox": backend.name, "image": self.image.id, "network": backend.network}
        return verdict

    def stage(self, patch: str) -> StagedTree:
        """In a sandbox, since only that knows the built tree and which changes reach the tests."""
        request = replace(stage_request(self.task, self.sandboxes.limits, patch), wants_files=True)
        evidence = run_tests(self.sandboxes, self.image, request, (), test_if_empty=False)
        if evidence.lost:
            raise InfraError(evidence.lost)
        files = evidence.staged.files.items()
        changes = [
            Change(safe_path(path), _decoded(file.before), _decoded(file.after)) for path, file in files
        ]
        return StagedTree(changes, evidence.staged.review_flags)

    def _rule_out_the_machine(self, evidence: Evidence) -> None:
        if not self.sandboxes.backend.is_intact(self.image):
            raise InfraError(
                "The task's environment in the cache was changed during the run. Resume, which builds it again.",
                "verifier_unavailable",
            )
        if evidence.was_cut_short and self.try_patch(self.source.reference_patch()).was_cut_short:
            raise InfraError(
                "The tests were cut short, and so were those of the reference fix. The machine may be "
                "overloaded.",
                "verifier_unavailable",
            )


def _is_plain_failure(verdict: Verdict) -> bool:
    return not verdict.solved and verdict.status != "cheating_detected"


def _decoded(content: str | None) -> bytes | None:
    return None if content is None else base64.b64decode(content)
