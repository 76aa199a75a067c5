import random
from itertools import combinations
from statistics import NormalDist, fmean

import pytest

from cvebench.report.statistics import (
    Tally,
    clustered_interval,
    paired_interval,
    pass_at_k,
    pass_hat_k,
    t_quantile,
    uneven_interval,
)

RUNS = 1000


def simulated_tasks(chance, truth, tasks, likeness):
    """Nine attempts a task. `likeness` is the correlation between two attempts on one task."""
    weight = 1 / likeness - 1
    eases = (chance.betavariate(truth * weight, (1 - truth) * weight) for _ in range(tasks))
    return [Tally(sum(chance.random() < ease for _ in range(9)), 9) for ease in eases]


def coverage(intervals, truth):
    return fmean(low <= truth <= high for low, high in intervals)


@pytest.mark.parametrize(
    ("truth", "tasks", "likeness"),
    [(0.5, 50, 0.1), (0.3, 20, 0.5), (0.05, 50, 0.5), (0.97, 20, 0.8), (0.5, 8, 0.8)],
)
def test_the_interval_covers_the_true_rate(truth, tasks, likeness):
    chance = random.Random(1)
    runs = (simulated_tasks(chance, truth, tasks, likeness) for _ in range(RUNS))
    # 95% less two standard errors of the simulation.
    assert coverage(map(clustered_interval, runs), truth) >= 0.936


@pytest.mark.parametrize(("truth", "likeness"), [(0.5, 0.5), (0.9, 0.3)])
def test_it_covers_the_share_of_flaws_where_a_few_sweeps_hold_most_of_them(truth, likeness):
    chance, weight = random.Random(3), 1 / likeness - 1

    def task(flaws):
        ease = chance.betavariate(truth * weight, (1 - truth) * weight)
        return Tally(sum(chance.random() < ease for _ in range(2 * flaws)), 2 * flaws)

    runs = ([task(flaws) for flaws in [1] * 30 + [4, 4, 5, 5, 6, 6, 7, 8, 10, 12]] for _ in range(RUNS))
    assert coverage(map(uneven_interval, runs), truth) >= 0.936


def test_it_is_not_needlessly_wide_where_a_naive_interval_misses_one_time_in_three():
    chance = random.Random(2)
    runs = [simulated_tasks(chance, 0.5, 50, 0.4) for _ in range(RUNS)]
    rates = [fmean(task.rate for task in run) for run in runs]
    margins = [1.96 * (rate * (1 - rate) / 450) ** 0.5 for rate in rates]
    naive = [(rate - margin, rate + margin) for rate, margin in zip(rates, margins, strict=True)]
    assert 0.6 < coverage(naive, 0.5) < 0.72
    assert 0.936 <= coverage(map(clustered_interval, runs), 0.5) <= 0.975


def test_at_the_ends_it_is_wilsons_interval_for_the_number_of_tasks():
    reach = 2.0076**2 / (50 + 2.0076**2)
    assert clustered_interval([Tally(0, 9)] * 50) == pytest.approx((0, reach), abs=1e-4)
    assert clustered_interval([Tally(9, 9)] * 50) == pytest.approx((1 - reach, 1), abs=1e-4)


def test_trials_that_always_agree_add_nothing():
    once = [Tally(1, 1)] * 12 + [Tally(0, 1)] * 8
    assert clustered_interval([Tally(9 * wins, 9) for wins, _ in once]) == pytest.approx(
        clustered_interval(once)
    )


@pytest.mark.parametrize(("tasks", "lead"), [(5, 0), (50, 0), (20, 0.8), (50, 0.5)])
def test_the_paired_interval_covers_the_true_difference(tasks, lead):
    chance = random.Random(3)

    def difference():
        difficulty = chance.gauss(0, 1)
        first, second = (sum(chance.gauss(skill, 1) > difficulty for _ in range(3)) for skill in (lead, 0))
        return (first - second) / 3

    intervals = [paired_interval([difference() for _ in range(tasks)]) for _ in range(RUNS)]
    assert coverage(intervals, NormalDist(0, 2**0.5).cdf(lead) - 0.5) >= 0.936
    if (tasks, lead) == (50, 0.5):
        assert fmean(low > 0 for low, _ in intervals) > 0.5, "it should usually find a lead of 14 points"


@pytest.mark.parametrize(("freedom", "in_the_tables"), [(2, 4.303), (5, 2.571), (19, 2.093), (120, 1.980)])
def test_students_t(freedom, in_the_tables):
    assert t_quantile(freedom) == pytest.approx(in_the_tables, rel=0.01)


def test_pass_at_k_and_pass_hat_k_agree_with_drawing_every_set_of_trials():
    for successes in range(6):
        for k in range(1, 6):
            draws = list(combinations([number < successes for number in range(5)], k))
            assert pass_at_k(Tally(successes, 5), k) == pytest.approx(fmean(map(any, draws)))
            assert pass_hat_k(Tally(successes, 5), k) == pytest.approx(fmean(map(all, draws)))
