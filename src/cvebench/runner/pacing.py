"""As a budget runs low, open attempts get what is left of it before more are opened."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean

from cvebench.models.ledger import Ledger
from cvebench.results.rows import Row
from cvebench.runner.plan import Attempt


class BudgetPacing:
    def __init__(self, ledger: Ledger, earlier: Iterable[Row]) -> None:
        self._ledger = ledger
        self._costs_usd: defaultdict[str, list[float]] = defaultdict(list)
        self._open: Counter[str] = Counter()
        for row in earlier:
            self._learn(row)

    def allows(self, attempt: Attempt) -> bool:
        """Whether the budget covers this attempt and all open ones, at each model's mean cost so far."""
        if self._ledger.budget_usd is None or not attempt.model_to_ask or not self._open.total():
            return True
        wanted = self._open + Counter([attempt.key.model_id])
        needed_usd = sum(number * fmean(self._costs_usd[model] or [0]) for model, number in wanted.items())
        return needed_usd <= self._ledger.budget_usd - self._ledger.total_usd

    def opened(self, attempt: Attempt) -> None:
        self._open[attempt.key.model_id] += bool(attempt.model_to_ask)

    def closed(self, attempt: Attempt, row: Row | None) -> None:
        self._open[attempt.key.model_id] -= bool(attempt.model_to_ask)
        if row:
            self._learn(row)

    def _learn(self, row: Row) -> None:
        if row.has_candidate and row.cost_usd:
            self._costs_usd[row.model_id].append(row.cost_usd)
