"""What a run's models have cost by the ledger, which also knows of requests that led to no result."""

from collections import defaultdict
from collections.abc import Sequence

from cvebench.models.ledger import PROBE, Ledger
from cvebench.models.pricing import Prices, sum_if_known
from cvebench.results.records import LABEL_MARK, Identity
from cvebench.results.rows import Row
from cvebench.runner.plan import Plan


class RunBill:
    def __init__(self, ledger: Ledger, prices: Prices, plan: Plan, rows: Sequence[Row]) -> None:
        costs = ledger.costs()
        self._by_attempt = {attempt: cost for (attempt, _), cost in costs.items()}
        models = {a.key.model_id: a.model_to_ask for a in plan.paid if a.model_to_ask}
        self._unpriced = {model_id for model_id, model in models.items() if not prices.knows(model)}
        # A model may have several lines in the table, and only that of its first row gets these.
        first: dict[str, Identity] = {row.model_id: row.identity for row in reversed(rows)}
        self._without_result: defaultdict[Identity | None, list[float | None]] = defaultdict(list)
        ended = {row.identity for row in rows}
        for key in (attempt.key for attempt in plan.todo if attempt.key.identity not in ended):
            self._without_result[first.get(key.model_id)].append(self._by_attempt.get(key.label, 0.0))
        for model_id, identity in first.items():
            probed = str(models.get(model_id) or model_id.partition(LABEL_MARK)[0])
            self._without_result[identity].append(costs.get((PROBE, probed), 0.0))

    def cost_of(self, rows: Sequence[Row]) -> float | None:
        """Of these rows of one model, with its probes and pending attempts."""
        others = [cost for row in rows for cost in self._without_result.get(row.identity, ())]
        total = sum_if_known([*map(self._cost, rows), *others])
        return None if not total and rows[0].model_id in self._unpriced else total

    def _cost(self, row: Row) -> float | None:
        if row.label in self._by_attempt:
            return self._by_attempt[row.label]
        return row.cost_usd if row.turn_count or row.has_candidate else 0.0
