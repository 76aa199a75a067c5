"""A task together with its source and its image: all that it takes to try a patch on it."""

from dataclasses import dataclass
from functools import cached_property

from cvebench.datasets.cve.formats import Expected
from cvebench.datasets.cve.oracle import judge
from cvebench.datasets.cve.source import Source
from cvebench.datasets.cve.task import CveTask
from cvebench.datasets.cve.trial import Trial, run_trial, task_suites
from cvebench.errors import CveBenchError, InfraError
from cvebench.results.records import Verdict
from cvebench.sandbox.interface import Image
from cvebench.sandbox.sandboxes import Sandboxes
from harness.bench.suite import Suite
from harness.limits import MEGABYTE, PATCH_BYTES


@dataclass
class Environment:
    task: CveTask
    source: Source
    image: Image
    sandboxes: Sandboxes
    proven_ids: Expected | None = None
    """From a check of both sides here. They differ from expected.json only if that is missing or behind."""

    @cached_property
    def suites(self) -> list[Suite]:
        return task_suites(self.task, self.source)

    @property
    def expected(self) -> Expected:
        if (expected := self.proven_ids or self.task.expected) is None:
            raise CveBenchError(f"{self.task.id} has no expected.json. Run `cve-bench validate` on it.")
        return expected

    def try_patch(self, patch: str, *, test_if_empty: bool = True) -> Trial:
        return run_trial(
            self.sandboxes, self.image, self.task, self.suites, patch, test_if_empty=test_if_empty
        )

    def grade(self, patch: str, *, test_if_empty: bool = False) -> Verdict:
        if not (patch.strip() or test_if_empty):
            return Verdict(status="model_failure", failure_reason="empty_diff")
        if len(patch) > PATCH_BYTES:
            detail = f"The patch is larger than the limit of {PATCH_BYTES // MEGABYTE} MB."
            return Verdict(status="model_failure", failure_reason="invalid_patch", failure_detail=detail)
        trial = self.try_patch(patch, test_if_empty=test_if_empty)
        if trial.lost and not trial.staged.changed:
            # No code of the candidate's has run, and a sandbox that waited long may have gone unnoticed.
            trial = self.try_patch(patch, test_if_empty=test_if_empty)
        verdict = judge(self.expected, trial, self.task.meta.flaws)
        if trial.was_cut_short and verdict.status != "cheating_detected" and not verdict.solved:
            self._rule_out_the_machine()
        backend = self.sandboxes.backend
        verdict.environment = {"sandbox": backend.name, "image": self.image.id, "network": backend.network}
        return verdict

    def _rule_out_the_machine(self) -> None:
        """A time-out or a crash is the candidate's, unless the reference fix now meets one too."""
        if self.try_patch(self.source.reference_patch()).was_cut_short:
            raise InfraError(
                "The tests were cut short, and so were those of the reference fix. The machine may be "
                "overloaded.",
                "verifier_unavailable",
            )
