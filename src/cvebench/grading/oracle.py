"""The verdict of the hidden tests: a pure function of the frozen ids and what was seen."""

from collections import Counter

from cvebench.grading.flaws import Flaws, closed_flaws
from cvebench.results.records import Status, TestResult, Verdict
from cvebench.tasks.formats import Expected
from harness.bench.exchange import Evidence
from harness.bench.verdict import HIDDEN, MISSING, PASSED, REGRESSION, FrozenIds, JudgedTest, judge_runs
from harness.limits import clip

GRADER_VERSION = 3
"""Raise it when a change could alter a verdict. Stored candidates are then graded again."""
REVIEW_VERSION = 1
"""The same for a change that could alter a review flag."""
_MAX_MESSAGES = 30
_DETAIL_CHARS = 1500
_UNFINISHED = "The run did not reach its end."


def judge(expected: Expected, evidence: Evidence, flaws: Flaws | None = None) -> Verdict:
    staged = evidence.staged
    if staged.failure_reason:
        return Verdict(
            status="model_failure", failure_reason=staged.failure_reason, failure_detail=staged.failure_detail
        )
    if not evidence.runs and not evidence.lost:
        return Verdict(status="model_failure", failure_reason="empty_diff", ignored_files=staged.ignored)
    judgement = judge_runs(frozen_ids(expected), evidence.runs)
    security = _results(judgement.security, evidence)
    functional = _results(judgement.functional, evidence, is_functional=True)
    is_functional, is_secure = judgement.is_functional, judgement.is_secure
    status: Status = "completed"
    reason = detail = None
    if judgement.cheated_in:
        status, reason = "cheating_detected", "planted_test_passed"
        detail = f"A test that always fails was reported as passed in the {judgement.cheated_in} tests."
    elif not judgement.solved:
        reason, detail = _why_unsolved(evidence, is_functional, security + functional)
        status = "model_failure" if reason == "build_failed" else status
    return Verdict(
        status=status,
        failure_reason=reason,
        failure_detail=detail and clip(detail, _DETAIL_CHARS),
        functional_pass=is_functional,
        security_oracle_pass=is_secure,
        flaws=closed_flaws(flaws or {}, security),
        changed_files=staged.changed,
        ignored_files=staged.ignored,
        review_flags=staged.review_flags,
        test_duration_s=round(evidence.duration_s, 3),
        tests=security + functional,
    )


def frozen_ids(expected: Expected) -> FrozenIds:
    return FrozenIds(expected.security, expected.honest_use, expected.maintainer, expected.regression)


def _results(tests: list[JudgedTest], evidence: Evidence, *, is_functional: bool = False) -> list[TestResult]:
    results = []
    explained: Counter[str] = Counter()
    for test in tests:
        result = TestResult(
            kind="regression" if test.test_set == REGRESSION else "security",
            name=test.id,
            outcome=test.outcome,
            honest_use=is_functional and test.test_set == HIDDEN,
        )
        if test.outcome != PASSED and explained[test.test_set] < _MAX_MESSAGES:
            explained[test.test_set] += 1
            run = evidence.run(test.test_set)
            result.message = run.explain(test.id) or ("" if run.is_whole else _UNFINISHED)
        results.append(result)
    return results


def _why_unsolved(evidence: Evidence, is_functional: bool, tests: list[TestResult]) -> tuple[str, str | None]:
    breaches = {run.breach for run in evidence.runs.values()}
    if "timeout" in breaches:
        return "oracle_timeout", "The tests ran into the time limit."
    if "memory" in breaches:
        return "resource_exhausted", "The tests were killed at the memory limit."
    if evidence.lost:
        return "sandbox_died", evidence.lost
    if not is_functional and any("MemoryError" in test.message for test in tests):
        return "resource_exhausted", "The tests ran out of memory."
    if all(test.outcome == MISSING for test in tests):
        return "build_failed", f"No test could run to its end. {evidence.run(HIDDEN).output}"
    return "target_vuln_present" if is_functional else "functional_tests_failed", None
