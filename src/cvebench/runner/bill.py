"""What a run's models have cost by the ledger, which also knows of requests that led to no result."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from cvebench.models.ledger import PROBE, Ledger
from cvebench.models.pricing import Prices, sum_if_known
from cvebench.results.rows import Row
from cvebench.runner.plan import Plan


class RunBill:
    def __init__(self, ledger: Ledger, prices: Prices, plan: Plan, rows: Iterable[Row]) -> None:
        costs = ledger.costs()
        self._by_attempt = {attempt: cost for (attempt, _), cost in costs.items()}
        self._unpriced = {
            a.key.model_id for a in plan.paid if a.model_to_ask and not prices.knows(a.model_to_ask)
        }
        self._without_result: defaultdict[str, list[float | None]] = defaultdict(list)
        ended = {row.identity for row in rows}
        for key in (attempt.key for attempt in plan.todo if attempt.key.identity not in ended):
            self._without_result[key.model_id].append(self._by_attempt.get(key.label, 0.0))
        for (attempt, model), cost in costs.items():
            if attempt == PROBE:
                self._without_result[model].append(cost)

    def take(self, rows: Sequence[Row]) -> float | None:
        """The cost of these rows of one model. The first call also has its probes and pending attempts."""
        costs = [self._cost(row) for row in rows] + self._without_result.pop(rows[0].model_id, [])
        total = sum_if_known(costs)
        return None if not total and rows[0].model_id in self._unpriced else total

    def _cost(self, row: Row) -> float | None:
        if row.label in self._by_attempt:
            return self._by_attempt[row.label]
        return row.cost_usd if row.turn_count or row.has_candidate else 0.0
