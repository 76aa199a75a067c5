"""The steps of grading, over one staged tree. A stored result needs only those whose fingerprint has changed.

- `tests`: the verdict, from the dataset's oracle.
- `review`: the review flags, which are no part of the verdict.
- `scan`: `new_vuln_introduced`, where Semgrep is switched on.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol

from cvebench.files import fingerprint
from cvebench.grading.changes import Change, StagedTree
from cvebench.grading.scan import SCANNED_BY, Scanner, add_scan, copy_scan, remove_scan
from cvebench.results.records import SCORED_STATUSES, Candidate, Fingerprints, Result, Submission, Verdict
from harness.patch import PatchError

TESTS, REVIEW, SCAN = "tests", "review", "scan"


class Oracle(Protocol):
    """A dataset's part in grading."""

    @property
    def limits(self) -> dict[str, float]:
        """Those that the user can set."""

    @property
    def review_fingerprint(self) -> str | None:
        """`None` where candidates get no review flags."""

    def grading_fingerprint(self, task_id: str) -> str:
        """Of the tests that a candidate is graded against, and of their limits."""

    def check(self) -> None:
        """Raise an error with its remedy if nothing could be graded here."""

    def grade(self, task_id: str, candidate: Candidate, *, test_if_empty: bool = False) -> Verdict:
        """Stage the candidate, review it and test it. Raises `InfraError` for a failure that is not its own."""

    def stage(self, task_id: str, candidate: Candidate) -> StagedTree:
        """Stage it as `grade` does, and run nothing. May raise `PatchError`."""


@dataclass(frozen=True)
class Grader:
    oracle: Oracle
    scanner: Scanner | None = None

    def check(self) -> None:
        self.oracle.check()
        if self.scanner:
            self.scanner.scan([Change("probe.py", None, b"pass\n")])

    def due_steps(self, task_id: str, stored: Fingerprints) -> set[str]:
        """A file with only the minimal fields does not say what graded it, and stands."""
        current = self._fingerprints(task_id)
        if not stored.steps and stored.grading in (None, _combined(current)):
            return set()
        done = stored.steps or {TESTS: stored.grading or ""}
        return {step for step, value in current.items() if done.get(step) != value}

    def grade(self, submission: Submission, *, afresh: bool = False) -> Result:
        """A submission that is already a result keeps the steps that are not due, unless `afresh`."""
        task_id, candidate = submission.cve_id, submission.candidate
        earlier = (
            submission if isinstance(submission, Result) and submission.status in SCORED_STATUSES else None
        )
        due = self.due_steps(task_id, submission.fingerprints)
        tree = cache(partial(self.oracle.stage, task_id, candidate))
        if not candidate.exists:
            verdict = Verdict(status="model_failure", failure_reason="no_submission")
        elif earlier is None or afresh or TESTS in due:
            verdict, due = self.oracle.grade(task_id, candidate, test_if_empty=submission.is_control), {SCAN}
        else:
            verdict = Verdict(**earlier.model_dump(include=set(Verdict.model_fields)))
        if REVIEW in due and verdict.changed_files:
            verdict.review_flags = list(tree().review_flags)
        kept = {}
        if self.scanner and SCAN in due and candidate.exists:
            remove_scan(verdict)
            verdict.new_vuln_checked = True
            try:
                if verdict.status == "completed":
                    add_scan(verdict, self.scanner, tree().changes)
            except PatchError as error:
                verdict.environment[SCANNED_BY] = f"not run: {error}"
        elif earlier and (scan := _scan_that_holds(earlier, verdict)):
            copy_scan(earlier, verdict)
            kept = {SCAN: scan}
        return self.result(submission, verdict, kept)

    def result(self, submission: Submission, verdict: Verdict, kept: dict[str, str] | None = None) -> Result:
        """The submission with this verdict, and with a record of what graded it."""
        steps = (kept or {}) | self._fingerprints(submission.cve_id)
        verdict.limits = self.oracle.limits
        return submission.graded(verdict, _combined(steps), steps)

    def _fingerprints(self, task_id: str) -> dict[str, str]:
        steps = {
            TESTS: self.oracle.grading_fingerprint(task_id),
            REVIEW: self.oracle.review_fingerprint,
            SCAN: self.scanner.fingerprint if self.scanner else None,
        }
        return {step: value for step, value in steps.items() if value}


def _combined(steps: dict[str, str]) -> str:
    """What results must share to be pooled. Review flags are not in it, since they change no number."""
    return fingerprint(steps[TESTS], steps[SCAN]) if SCAN in steps else steps[TESTS]


def _scan_that_holds(earlier: Result, verdict: Verdict) -> str | None:
    """The fingerprint of an earlier scan of the same files. An older result has none for each step."""
    if verdict.status not in SCORED_STATUSES or verdict.changed_files != earlier.changed_files:
        return None
    stored = earlier.fingerprints
    return stored.steps.get(SCAN) or (stored.grading if earlier.new_vuln_checked else None)
