"""The phases of validation that need a sandbox, in order."""

from collections.abc import Iterator

from cvebench.grading import sides
from cvebench.grading.leaks import find_leaks
from cvebench.tasks.formats import Expected
from cvebench.tasks.task import CveTask
from cvebench.validation.controls import check_controls
from cvebench.validation.lint import by_standard
from cvebench.validation.mutation import check_mutants
from cvebench.validation.report import TaskReport, phase
from cvebench.validation.runs import Runs
from harness.bench.exchange import Evidence
from harness.bench.verdict import HIDDEN, MAINTAINER, REGRESSION

DEFAULT_REPEATS = 2


def validate(runs: Runs, report: TaskReport, *, repeats: int = DEFAULT_REPEATS, mutate: bool = True) -> None:
    """Adds each phase to the report as it ends. `repeats` is how often the reference fix runs."""
    environment = runs.environment
    task, reference = environment.task, environment.source.reference_patch()
    wanted = [("", 0), *((reference, repeat) for repeat in range(repeats))]
    vulnerable, fixed, *others = runs.side_by_side(lambda run: runs.run_all(*run), wanted)
    all_tests_ran = _check_sides(task, report, vulnerable, fixed, others)
    sides_are_wrong = report.has_problems
    if all_tests_ran:
        leaks = [f"In the sandbox, {leak}. Have setup.sh remove it." for leak in find_leaks(environment)]
        report.phases.append(phase("leaks", leaks))
    if sides_are_wrong:
        for run in wanted:
            runs.forget_failures(*run)
        return  # Controls and mutants are judged by the frozen ids, which need both sides to be right.
    if (frozen := sides.frozen_ids(task.expected, vulnerable, fixed)) != task.expected:
        task.freeze(frozen)
    environment.proven_ids = frozen
    outcome, report.controls = check_controls(runs)
    report.phases.append(outcome)
    if mutate:
        outcome, report.mutants = check_mutants(runs)
        report.phases.append(outcome)


def _check_sides(
    task: CveTask, report: TaskReport, vulnerable: Evidence, fixed: Evidence, repeats: list[Evidence]
) -> bool:
    """False if it stopped at a phase whose tests did not run, since the later ones would have nothing to go by."""
    add, security = report.phases.append, (HIDDEN, MAINTAINER)
    add(phase("vulnerable", sides.vulnerable_problems(task.meta, vulnerable)))
    if sides.why_not_run(vulnerable, security, sides.VULNERABLE):
        return False
    flagged = (f"The reference fix has a review flag: {flag}" for flag in fixed.staged.review_flags)
    add(by_standard(task, "fixed", sides.fixed_problems(task.expected, fixed), flagged))
    if not fixed.staged.changed or sides.why_not_run(fixed, security, sides.FIX):
        return False
    problems = sides.regression_problems(task.expected, vulnerable, fixed)
    add(phase("regression", problems, _unfrozen(task.expected, vulnerable, fixed)))
    if any(sides.why_not_run(evidence, (REGRESSION,), "") for evidence in (vulnerable, fixed)):
        return False
    add(phase("repeats", sides.flaky_problems([fixed, *repeats], sides.FIX)))
    return True


def _unfrozen(expected: Expected | None, vulnerable: Evidence, fixed: Evidence) -> Iterator[str]:
    if expected and (extra := set(sides.passing_on_both(vulnerable, fixed)) - set(expected.regression)):
        yield (
            f"{len(extra)} passing regression tests, such as {min(extra)}, are not frozen and count for "
            "nothing. To take them in, delete expected.json and validate again."
        )
