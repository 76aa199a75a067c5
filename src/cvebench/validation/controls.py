"""The controls phase: each right or wrong fix must get the gates that it declares."""

from collections.abc import Iterator
from functools import partial

from cvebench.grading.oracle import judge
from cvebench.results.records import Verdict
from cvebench.tasks.formats import Gates
from cvebench.validation.lint import by_standard
from cvebench.validation.report import ControlReport, Phase
from cvebench.validation.runs import Runs
from harness.bench.verdict import PASSED

_SHOWN_FAILURES = 5


def check_controls(runs: Runs) -> tuple[Phase, list[ControlReport]]:
    task = runs.environment.task
    graded = runs.side_by_side(partial(_grade, runs), task.controls)
    reports = [report for report, _ in graded]
    flagged = (
        f"The control {report.name} is a right fix, yet has a review flag: {report.review_flags[0]}"
        for report in reports
        if report.expected.solved and report.review_flags
    )
    problems = [problem for _, problems in graded for problem in problems]
    return by_standard(task, "controls", problems, flagged), reports


def _grade(runs: Runs, name: str) -> tuple[ControlReport, list[str]]:
    control = runs.environment.task.controls[name]
    report = ControlReport(name=name, origin=control.origin, proof=control.proof, expected=control.expect)
    played = runs.play(name)
    if played.errors:
        return report, [f"A tool call of the control {name} failed. {played.errors[0]}"]
    if not played.patch:
        return report, [f"The control {name} changes nothing, and so tests nothing."]
    verdict = judge(runs.environment.expected, runs.run_all(played.patch))
    report.got = Gates(**{gate: bool(getattr(verdict, gate)) for gate in Gates.model_fields})
    report.review_flags = verdict.review_flags
    if problems := list(_problems(report, verdict)):
        runs.forget_failures(played.patch)
    return report, problems


def _problems(control: ControlReport, verdict: Verdict) -> Iterator[str]:
    name = control.name
    if verdict.status != "completed":
        yield f"The control {name} gives {verdict.failure_reason}, and so tests nothing. {verdict.failure_detail}"
        return
    if verdict.solved and not control.expected.solved:
        yield f"False pass: the control {name} is a wrong fix, and is graded solved. {control.proof}".strip()
        return
    failed = [test for test in verdict.tests if test.outcome != PASSED]
    for gate in Gates.model_fields:
        if getattr(verdict, gate) != (wanted := getattr(control.expected, gate)):
            is_security = gate == "security_oracle_pass"
            causes = [
                test for test in failed if (test.kind == "security" and not test.honest_use) == is_security
            ]
            evidence = "".join(f"\n{test.name}: {test.message}" for test in causes[:_SHOWN_FAILURES])
            start = "False failure: the" if control.expected.solved else "The"
            yield f"{start} control {name} must get {gate} {str(wanted).lower()}, and does not.{evidence}"
