"""What a run proves of a task before it spends on it: each side, once."""

from cvebench.errors import CveBenchError
from cvebench.grading import sides
from cvebench.grading.environment import Environment
from cvebench.tasks.formats import Expected


def quick_check(environment: Environment) -> Expected:
    """The ids to grade against. It writes nothing to the task."""
    task = environment.task
    vulnerable, fixed = environment.try_patch(""), environment.try_patch(environment.source.reference_patch())
    for problems in (
        sides.vulnerable_problems(task.meta, vulnerable),
        sides.fixed_problems(task.expected, fixed),
        sides.regression_problems(task.expected, vulnerable, fixed, only_frozen=task.expected is not None),
    ):
        if shown := sides.first_few(problems):
            raise CveBenchError("\n    ".join([f"{task.id} fails validation on this machine.", *shown]))
    return sides.frozen_ids(task.expected, vulnerable, fixed)
