"""What a run shows while it works: a live table on a terminal, and plain lines elsewhere."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from rich.console import Group
from rich.live import Live

from cvebench.cli.console import dollars, duration, err, plain, table
from cvebench.report.failures import describe_outcome
from cvebench.results.rows import Row
from cvebench.runner.plan import Plan
from cvebench.runner.run import Run
from cvebench.runner.schedule import Ended

log = logging.getLogger(__name__)


@dataclass
class _Tally:
    planned: int
    done: int = 0
    solved: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0

    def add(self, row: Row) -> None:
        self.done += 1
        self.solved += bool(row.solved)
        self.tokens += row.input_tokens + row.output_tokens
        if row.turn_count and self.cost_usd is not None:
            self.cost_usd = None if row.cost_usd is None else self.cost_usd + row.cost_usd


class Progress:
    def __init__(self, run: Run, plan: Plan) -> None:
        planned = Counter(attempt.key.model_id for attempt in plan.todo)
        self._tallies = {model_id: _Tally(total) for model_id, total in planned.items()}
        self._run = run
        self._total = len(plan.todo)
        self._done = 0
        self._started = time.monotonic()

    @contextmanager
    def shown(self) -> Iterator[None]:
        with (
            Live(console=err, get_renderable=self._render, transient=True)
            if err.is_terminal
            else nullcontext()
        ):
            yield

    def add(self, ended: Ended) -> None:
        if (row := ended.row) is None:
            self._tallies[ended.attempt.key.model_id].planned -= 1
            log.debug("%s is pending: %s", ended.attempt.key.label, ended.pending_because)
            return
        self._done += 1
        self._tallies[row.model_id].add(row)
        spent = f"{row.input_tokens + row.output_tokens:,} tokens, cost {dollars(row.cost_usd)}"
        line = f"[{self._done}/{self._total}] {row.label}: {describe_outcome(row)} ({spent}; {self._time_left()})"
        log.log(logging.DEBUG if err.is_terminal else logging.INFO, "%s", line)

    def _time_left(self) -> str:
        tallies = [tally for tally in self._tallies.values() if tally.done]
        if not tallies:
            return "time left unknown"
        slowest = max((tally.planned - tally.done) / tally.done for tally in tallies)
        return f"about {duration(slowest * (time.monotonic() - self._started))} left"

    def _render(self) -> Group:
        rows = [
            (
                name,
                f"{tally.done}/{tally.planned}",
                tally.solved,
                f"{tally.tokens:,}",
                dollars(tally.cost_usd),
            )
            for name, tally in self._tallies.items()
        ]
        notes = [f"Ledger {dollars(self._run.ledger.total_usd)}", self._time_left()]
        notes += [f"{name} waits {duration(wait_s)}" for name, wait_s in self._run.pool.waits().items()]
        return Group(table(("Model", "Attempts", "Solved", "Tokens", "Cost"), rows), plain("; ".join(notes)))
