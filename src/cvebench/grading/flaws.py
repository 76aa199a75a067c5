"""Which of a task's security tests check which flaw."""

from collections.abc import Iterator, Mapping, Sequence

from cvebench.results.records import TestResult
from harness.bench.ids import covers
from harness.bench.verdict import PASSED
from harness.layout import SECURITY_TESTS

Flaws = Mapping[str, Sequence[str]]
"""The tests of each flaw, by its name."""


def closed_flaws(flaws: Flaws, security_tests: Sequence[TestResult]) -> dict[str, bool]:
    return {
        name: {test.outcome for test in security_tests if _is_among(entries, test.name)} == {PASSED}
        for name, entries in flaws.items()
    }


def flaw_problems(flaws: Flaws, test_ids: Sequence[str]) -> Iterator[str]:
    """Where there are flaws, closing them all must be the same as passing every security test."""
    entries = [entry for own in flaws.values() for entry in own]
    for entry in entries:
        if not any(_is_among([entry], test_id) for test_id in test_ids):
            yield f"'flaws' in meta.json names {entry}, which is no security test. Correct or remove it."
    for test_id in test_ids if flaws else ():
        if not _is_among(entries, test_id):
            yield f"{test_id} belongs to no flaw. Add it to one under 'flaws' in meta.json."


def _is_among(entries: Sequence[str], test_id: str) -> bool:
    """A hidden test can be named without its file."""
    return any(
        covers(entry, test_id) or covers(f"{SECURITY_TESTS.name}::{entry}", test_id) for entry in entries
    )
