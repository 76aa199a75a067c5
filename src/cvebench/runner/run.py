"""A run, from its plan to its last result."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from cvebench.config import Config
from cvebench.datasets.interface import Dataset
from cvebench.errors import CveBenchError
from cvebench.grading.grader import Grader
from cvebench.models.ledger import Ledger
from cvebench.models.pool import ModelPool
from cvebench.models.pricing import Prices
from cvebench.results.rows import Row
from cvebench.results.store import RunFolder
from cvebench.runner import preflight
from cvebench.runner.attempt import AttemptRunner
from cvebench.runner.pacing import BudgetPacing
from cvebench.runner.plan import Plan
from cvebench.runner.schedule import Ended, Scheduler

log = logging.getLogger(__name__)

DEFAULT_CONCURRENCY = 20


@dataclass
class RunTotals:
    rows: list[Row] = field(default_factory=list)
    """The results in scope, of this run and of earlier ones. Stale ones are not among them."""
    pending: Counter[str] = field(default_factory=Counter)
    """Attempts without a result, by cause."""

    @property
    def outages(self) -> int:
        return sum(row.status == "infra_failure" for row in self.rows)


@dataclass
class Run:
    dataset: Dataset
    grader: Grader
    folder: RunFolder
    config: Config
    pool: ModelPool
    ledger: Ledger
    stop: threading.Event
    test_slots: int
    concurrency: int = DEFAULT_CONCURRENCY
    sandbox: str | None = None
    """What the run folder is to remember."""

    @cached_property
    def prices(self) -> Prices:
        return Prices(self.config)

    def get_ready(self, plan: Plan) -> set[str]:
        """Check, build and prove what the plan needs. Returns the broken tasks. No result is touched."""
        if not plan.todo:
            return set()
        if plan.to_trash and plan.paid and self.ledger.exhausted:
            raise CveBenchError("The budget is spent, so nothing was removed. Raise --budget.")
        preflight.check_set_up(self.grader, plan, self.prices, has_budget=self.ledger.budget_usd is not None)
        return preflight.prepare(self.dataset, plan)

    def carry_out(self, plan: Plan, broken: set[str], on_ended: Callable[[Ended], None]) -> RunTotals:
        self._empty_into_trash(plan, broken)
        outcome = RunTotals(list(plan.done))
        attempts = [attempt for attempt in plan.todo if attempt.key.cve_id not in broken]
        if broken:
            outcome.pending[f"Broken tasks: {', '.join(sorted(broken))}."] = len(plan.todo) - len(attempts)
        runner = AttemptRunner(self.dataset, self.grader, self.folder, self.stop)
        pacing = BudgetPacing(self.ledger, plan.history)
        endings = Scheduler(runner, self.pool, pacing, self.concurrency, self.test_slots).run(attempts)
        try:
            for ended in endings:
                if ended.row:
                    outcome.rows.append(ended.row)
                else:
                    outcome.pending[ended.pending_because or ""] += 1
                on_ended(ended)
        except BaseException:
            # The caller's program may go on, and attempts that nobody watches must not spend meanwhile.
            self.stop.set()
            deque(endings, maxlen=0)
            raise
        return outcome

    def _empty_into_trash(self, plan: Plan, broken: set[str]) -> None:
        rows = [row for row in plan.to_trash if row.cve_id not in broken]
        names = [row.file for row in rows]
        unfinished = [key for key in plan.pending_to_trash if key.cve_id not in broken]
        names += [name for key in unfinished for name in self.folder.unfinished_names(key)]
        if names:
            trash = self.folder.move_aside(names, ".trash")
            cost = f"${sum(row.cost_usd or 0 for row in rows):.2f}"
            unknown = " and an unknown amount more" if any(row.cost_usd is None for row in rows) else ""
            log.info(
                "Moved %d old result(s), which cost %s%s, to %s.",
                len({key.identity for key in (*rows, *unfinished)}),
                cost,
                unknown,
                trash,
            )
