"""The mutation phase: the tests must reject every near miss of the reference fix."""

from functools import partial
from itertools import islice

from cvebench.errors import InfraError
from cvebench.grading.oracle import judge
from cvebench.validation.lint import by_standard
from cvebench.validation.mutants import Mutant, mutants_of
from cvebench.validation.report import MutantReport, Phase
from cvebench.validation.runs import Runs

MAX_MUTANTS = 200


def check_mutants(runs: Runs) -> tuple[Phase, list[MutantReport]]:
    task = runs.environment.task
    mutants = list(islice(mutants_of(runs.environment.source), MAX_MUTANTS + 1))
    if len(mutants) > MAX_MUTANTS:
        advice = (
            f"The reference fix has over {MAX_MUTANTS} mutants, so none was tried. Trim 'fix_files', or give "
            "the task the fix alone with `cve-bench task reference`."
        )
        return by_standard(task, "mutation", [], [advice]), []
    reports = runs.side_by_side(partial(_grade, runs), mutants)
    findings = [
        f"The mutant {report.id} survives: {report.description}."
        for report in reports
        if report.status == "survived"
    ]
    if findings:
        findings.append(
            "Add a test that it fails, or say why it is harmless under 'harmless_mutants' in meta.json."
        )
    statuses = {report.id: report.status for report in reports}
    findings += [
        f"'harmless_mutants' names {mutant_id}, which is no mutant of this reference. Remove it."
        for mutant_id in task.meta.harmless_mutants
        if mutant_id not in statuses
    ]
    outcome = by_standard(task, "mutation", [], findings, most=len(findings))
    outcome.warnings += [
        f"'harmless_mutants' names {mutant_id}, which the tests reject. Remove it, or check that they are fair."
        for mutant_id in task.meta.harmless_mutants
        if statuses.get(mutant_id) == "killed"
    ]
    return outcome, reports


def _grade(runs: Runs, mutant: Mutant) -> MutantReport:
    report = MutantReport(id=mutant.id, description=mutant.description, status="killed")
    evidence = runs.run_until_failure(mutant.patch)
    if evidence.staged.failure_reason or (
        evidence.lost and not evidence.runs and not evidence.staged.changed
    ):
        # No test has seen it, so it must not count as rejected.
        reason = evidence.staged.failure_detail or evidence.lost
        raise InfraError(f"The mutant {mutant.id} could not be tried. {reason}")
    if judge(runs.environment.expected, evidence).solved:
        is_excused = mutant.id in runs.environment.task.meta.harmless_mutants
        report.status = "harmless" if is_excused else "survived"
    return report
