"""Intervals that treat the task, not the attempt, as the unit of chance. docs/reports.md has the method.

They are closed forms, because importing scipy would add a second to the end of every run.
"""

from collections.abc import Collection
from math import comb, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

_Z = NormalDist().inv_cdf(0.975)


class Tally(NamedTuple):
    successes: int
    attempts: int

    @property
    def rate(self) -> float:
        return self.successes / self.attempts


class Interval(NamedTuple):
    low: float
    high: float


def clustered_interval(tasks: Collection[Tally]) -> Interval:
    """Wilson's 95% interval, for as many independent attempts as these are worth."""
    return _wilson(tasks, _effective_attempts(tasks), len(tasks))


def uneven_interval(tasks: Collection[Tally]) -> Interval:
    """For tasks that differ widely in size, where a few large ones decide both the rate and its variance."""
    even_tasks = sum(task.attempts for task in tasks) ** 2 / sum(task.attempts**2 for task in tasks)
    # A large task pulls the rate towards itself, and so hides part of its own deviation.
    shrinkage = (1 - 1 / (even_tasks + 1)) / (1 - 1 / (len(tasks) + 1))
    return _wilson(tasks, _effective_attempts(tasks) * shrinkage**2, round(even_tasks))


def _wilson(tasks: Collection[Tally], worth: float, independent_tasks: int) -> Interval:
    attempts = sum(task.attempts for task in tasks)
    rate = sum(task.successes for task in tasks) / attempts
    # Student's t, because their worth is itself estimated: from these tasks and two imagined ones.
    spread = t_quantile(independent_tasks + 1) ** 2 / min(attempts, worth)
    centre = (rate + spread / 2) / (1 + spread)
    margin = sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return Interval(0.0 if rate == 0 else centre - margin, 1.0 if rate == 1 else centre + margin)


def _effective_attempts(tasks: Collection[Tally]) -> float:
    # Near 0% and 100% the results cannot show how alike a task's attempts are. One imagined task that is
    # always solved and one that never is make the cautious answer the default.
    size = fmean(task.attempts for task in tasks)
    padded = [*tasks, (size, size), (0, size)]
    total = size * len(padded)
    rate = sum(successes for successes, _ in padded) / total
    variance = sum((successes - rate * attempts) ** 2 for successes, attempts in padded) / total**2
    # Less the two imagined tasks: attempts that always agree are worth one a task.
    return rate * (1 - rate) / variance * len(tasks) / len(padded)


def paired_interval(differences: Collection[float]) -> Interval:
    """A 95% interval for the mean of differences between two rates, one difference a task."""
    if len(differences) < 2:
        return Interval(-1.0, 1.0)
    # One imagined win for each side, so that a few tasks that happen to agree prove nothing.
    padded = [*differences, 1.0, -1.0]
    mean = fmean(padded)
    variance = sum((difference - mean) ** 2 for difference in padded) / (len(padded) - 1)
    margin = t_quantile(len(differences) - 1) * sqrt(variance / len(padded))
    return Interval(max(-1.0, mean - margin), min(1.0, mean + margin))


def t_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t, by its expansion in 1/freedom. Within 1% from 2 degrees on."""
    terms = (
        _Z,
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))


def pass_at_k(trials: Tally, k: int) -> float:
    """The chance that at least one of k trials, drawn from these, succeeds."""
    return 1 - comb(trials.attempts - trials.successes, k) / comb(trials.attempts, k)


def pass_hat_k(trials: Tally, k: int) -> float:
    """The chance that all k do."""
    return comb(trials.successes, k) / comb(trials.attempts, k)
