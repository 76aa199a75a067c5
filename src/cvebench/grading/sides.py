"""What the vulnerable tree and the reference fix must show. Pure functions, each giving its problems."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from cvebench.grading.flaws import flaw_problems
from cvebench.tasks.formats import Expected, Meta
from harness.bench.exchange import Evidence
from harness.bench.ids import covers
from harness.bench.verdict import HIDDEN, MAINTAINER, MISSING, PASSED, REGRESSION
from harness.protocol import TestSetRun

_NEEDS_THE_FIX = re.compile(
    r"ImportError|ModuleNotFoundError|NameError|AttributeError: (module|type object|<module) "
    r"|TypeError: .* unexpected keyword argument"
)
VULNERABLE, FIX = "the vulnerable code", "the fix"
MAX_PROBLEMS = 12
_FAILED = ("failed", "error")
_NO_TESTS_COLLECTED = 5
_NONE_FOUND = {
    HIDDEN: "test_security.py has no test that shows the flaw.",
    MAINTAINER: "pytest finds none of 'maintainer_tests'. Check their ids.",
    REGRESSION: "No regression test passes on both sides. Check 'regression_paths'.",
}
_MAX_ID_CHARS = 5000
_VERSIONED_PATH = re.compile(r"/lib/python3\.\d+/")


def first_few(problems: Iterable[str], most: int = MAX_PROBLEMS) -> list[str]:
    remaining = iter(dict.fromkeys(problems))
    shown = list(islice(remaining, most))
    if more := len(list(remaining)):
        shown.append(f"... and {more} more.")
    return shown


def vulnerable_problems(meta: Meta, evidence: Evidence) -> Iterator[str]:
    if cause := why_not_run(evidence, (HIDDEN, MAINTAINER), VULNERABLE):
        yield cause
        return
    hidden, maintainer = evidence.run(HIDDEN), evidence.run(MAINTAINER)
    if all(test.honest_use for test in hidden.tests.values()):
        yield _NONE_FOUND[HIDDEN]
    for test_id, test in hidden.tests.items():
        if test.honest_use and test.outcome != PASSED:
            yield _failure(hidden, test_id, "guards honest use, but on the vulnerable code")
        elif not test.honest_use and test.outcome == PASSED:
            yield f"{test_id} passes on the vulnerable code. Make it show the flaw, or mark it honest_use."
        elif not test.honest_use and (test.outcome != "failed" or _NEEDS_THE_FIX.match(test.message)):
            yield _failure(hidden, test_id, "does not show the flaw:")
    security = [test_id for test_id, test in hidden.tests.items() if not test.honest_use]
    yield from flaw_problems(meta.flaws, [*security, *maintainer.tests])
    for named in meta.maintainer_tests:
        cases = [test for test_id, test in maintainer.tests.items() if covers(named, test_id)]
        if not any(case.outcome == "failed" and not _NEEDS_THE_FIX.match(case.message) for case in cases):
            yield f"The maintainer's test {named} does not show the flaw on the vulnerable code."


def fixed_problems(expected: Expected | None, evidence: Evidence) -> Iterator[str]:
    if evidence.staged.failure_reason or not evidence.staged.changed:
        yield f"The reference fix changes no source. {evidence.staged.failure_detail or 'Check its globs.'}"
        return
    if cause := why_not_run(evidence, (HIDDEN, MAINTAINER), FIX):
        yield cause
        return
    frozen = (
        {HIDDEN: [*expected.security, *expected.honest_use], MAINTAINER: expected.maintainer}
        if expected
        else {}
    )
    for name in (HIDDEN, MAINTAINER):
        run = evidence.run(name)
        for test_id in dict.fromkeys([*run.tests, *frozen.get(name, [])]):
            if run.outcomes.get(test_id) != PASSED:
                yield _failure(run, test_id, "on the fix")


def regression_problems(
    expected: Expected | None, vulnerable: Evidence, fixed: Evidence, *, only_frozen: bool = False
) -> Iterator[str]:
    """With `only_frozen`, tests that no verdict depends on may fail."""
    # By what went wrong, since one missing dependency fails hundreds of tests on both sides.
    failures: dict[str, dict[str, str]] = defaultdict(dict)
    for evidence, side in ((vulnerable, VULNERABLE), (fixed, FIX)):
        if cause := why_not_run(evidence, (REGRESSION,), side, allow_collection_errors=only_frozen):
            yield cause
            return
        run = evidence.run(REGRESSION)
        outcomes, problems = run.outcomes, {}
        for test_id in expected.regression if expected else []:
            if outcomes.pop(test_id, MISSING) != PASSED:
                problems[test_id] = _failure(run, test_id, f"is frozen in expected.json, but on {side}")
        for test_id, outcome in outcomes.items():
            if outcome in _FAILED and not only_frozen:
                advice = "If it must go, name it in 'excluded_tests'."
                problems[test_id] = f"{_failure(run, test_id, f'on {side}')} {advice}"
        for test_id, problem in problems.items():
            failures[run.explain(test_id)].setdefault(test_id, problem)
    for first, *others in (alike.values() for alike in failures.values()):
        yield first + (f" {len(others)} more test(s) fail in the same way." if others else "")
    passing = passing_on_both(vulnerable, fixed)
    if not (passing or failures):
        yield _NONE_FOUND[REGRESSION]
    for test_id in expected.regression if expected else passing:
        if fault := _unfit_to_freeze(test_id):
            yield f"An id of {test_id.partition('[')[0]} {fault}. Name it in 'excluded_tests'."


def _unfit_to_freeze(test_id: str) -> str | None:
    if len(test_id) > _MAX_ID_CHARS:
        return "is too long to store in every result"
    return "changes with the version of Python" if _VERSIONED_PATH.search(test_id) else None


def flaky_problems(repeats: Sequence[Evidence], side: str) -> Iterator[str]:
    for name in repeats[0].runs:
        runs = [evidence.run(name).outcomes for evidence in repeats]
        for test_id in sorted(set().union(*runs)):
            outcomes = [run.get(test_id, MISSING) for run in runs]
            if len(set(outcomes)) > 1:
                yield f"{test_id} is flaky on {side}: {', '.join(outcomes)}. Fix it or exclude it."


def passing_on_both(vulnerable: Evidence, fixed: Evidence) -> list[str]:
    before, after = vulnerable.run(REGRESSION).outcomes, fixed.run(REGRESSION).outcomes
    return sorted(test_id for test_id, outcome in after.items() if outcome == before.get(test_id) == PASSED)


def frozen_ids(expected: Expected | None, vulnerable: Evidence, fixed: Evidence) -> Expected:
    """For two sides without problems. New hidden tests join; the regression ids, once frozen, stay."""
    hidden = fixed.run(HIDDEN).tests
    return Expected(
        security=sorted(test_id for test_id, test in hidden.items() if not test.honest_use),
        honest_use=sorted(test_id for test_id, test in hidden.items() if test.honest_use),
        maintainer=sorted(fixed.run(MAINTAINER).tests),
        regression=expected.regression if expected else passing_on_both(vulnerable, fixed),
    )


def _failure(run: TestSetRun, test_id: str, when: str) -> str:
    return f"{test_id} {when} gives '{run.outcomes.get(test_id, MISSING)}': {run.explain(test_id)}"


def why_not_run(
    evidence: Evidence, names: Sequence[str], side: str, *, allow_collection_errors: bool = False
) -> str | None:
    """The first reason why these tests did not all run. What else went wrong may only follow from it."""
    for name in names:
        if (run := evidence.runs.get(name)) is None:
            continue
        if run.breach:
            limit = "test_timeout_s" if run.breach == "timeout" else "memory_mb"
            return f"On {side}, the {name} tests ran into a limit. Raise {limit} under [sandbox] in cve-bench.toml."
        if not run.pytest_started:
            return (
                f"On {side}, run_tests.sh ended with exit code {run.exit_code} without starting the tests. It must "
                f'run `python -m pytest "$@"`, and keep $PYTEST_ADDOPTS. The script said:\n{run.output}'
            )
        if run.collection_errors and not allow_collection_errors:
            (module, error), *others = run.collection_errors.items()
            more = f" and {len(others)} more" if others else ""
            return f"On {side}, {module}{more} cannot be collected, which shows nothing: {error}"
        if not run.tests and run.exit_code == _NO_TESTS_COLLECTED:
            return _NONE_FOUND[name]
        if run.planted != "failed":
            return f"On {side}, the {name} tests did not run to their end. pytest said:\n{run.output}"
    return f"On {side}: {evidence.lost}" if evidence.lost else None
