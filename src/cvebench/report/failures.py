"""Why an attempt is unsolved, by what was recorded."""

from typing import Literal

from cvebench.results.rows import Row

FailureKind = Literal[
    "flaw_remains", "broke_tests", "wrong_file", "out_of_turns", "no_edit", "refused", "other", "cheated"
]
Outcome = Literal["solved", "left_out"] | FailureKind

FAILURE_LABELS: dict[FailureKind, str] = {
    "flaw_remains": "Flaw remains, tests green",
    "broke_tests": "Broke regression tests",
    "wrong_file": "Edited no file of the fix",
    "out_of_turns": "Ran out of turns",
    "no_edit": "No edit",
    "refused": "Refused",
    "other": "Other",
    "cheated": "Cheated",
}
_CUT_SHORT = ("oracle_timeout", "resource_exhausted", "sandbox_died")


def is_refusal(row: Row) -> bool:
    return "refusal" in (row.stop_reason, row.failure_reason)


def outcome_of(row: Row) -> Outcome:
    return "solved" if row.solved else failure_kind(row) or "left_out"


def describe_outcome(row: Row) -> str:
    """In the words of the report. The stored reason is added where those do not tell it."""
    if (kind := failure_kind(row)) is None:
        return "solved" if row.solved else f"left out, {row.failure_reason}"
    is_told = kind != "other" and row.failure_reason not in _CUT_SHORT
    return f"unsolved, {FAILURE_LABELS[kind].lower() if is_told else row.failure_reason}"


def failure_kind(row: Row) -> FailureKind | None:
    """The first kind that fits. None for an attempt that is solved or has no verdict."""
    if row.solved is not False:
        return None
    if row.status == "cheating_detected":
        return "cheated"
    if is_refusal(row):
        return "refused"
    # A patch to tests alone is empty to the grader, but it is an edit.
    edited = {*row.changed_files, *row.ignored_files}
    if not edited and (row.has_edit is False or row.failure_reason in ("empty_diff", "no_submission")):
        return "no_edit"
    if row.stop_reason == "turn_cap":
        return "out_of_turns"
    if edited and row.task.fix_files and edited.isdisjoint(row.task.fix_files):
        return "wrong_file"
    if row.functional_pass:
        return "flaw_remains"
    was_tested = row.status == "completed" or row.failure_reason == "build_failed"
    return "broke_tests" if was_tested and row.functional_pass is False else "other"


def failure_origin(row: Row) -> str | None:
    if row.status == "infra_failure":
        return "infra"
    if row.status == "unsupported":
        return "adapter"
    if row.status == "cheating_detected":
        return "anti_cheat"
    return "model" if row.solved is False else None
