"""Which attempt opens next.

Each provider has a lane, and so has all work that needs no model. A lane opens only as many attempts as
keep its request slots busy: a slow provider cannot hold every worker, and begun attempts finish while
their prompt caches are warm.
"""

import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from cvebench.errors import CutOff, CveBenchError
from cvebench.models.interface import ModelSpec
from cvebench.results.rows import Row
from cvebench.runner.attempt import AttemptRunner, Taken
from cvebench.runner.pacing import BudgetPacing
from cvebench.runner.plan import Attempt

log = logging.getLogger(__name__)

_TAKEN_WAIT_S = 0.5
_SPARE_ATTEMPTS = 2
"""Beyond two a slot: their sandboxes are ready when a conversation ends."""


class Providers(Protocol):
    def slots(self, provider: str) -> int: ...

    def stopped(self, spec: ModelSpec) -> str | None: ...


@dataclass(frozen=True)
class Ended:
    attempt: Attempt
    row: Row | None = None
    pending_because: str | None = None


@dataclass
class _Lane:
    width: int
    waiting: deque[Attempt] = field(default_factory=deque)
    open: int = 0


class Scheduler:
    def __init__(
        self,
        runner: AttemptRunner,
        providers: Providers,
        pacing: BudgetPacing,
        concurrency: int,
        test_slots: int,
    ) -> None:
        self._runner = runner
        self._providers = providers
        self._pacing = pacing
        self._concurrency = concurrency
        self._lanes: dict[str | None, _Lane] = {None: _Lane(test_slots + 1)}
        self._workers = 0
        # Workers post what is to be done on the scheduler's own thread, so its state needs no lock.
        self._inbox: queue.SimpleQueue[Callable[[], Ended | None]] = queue.SimpleQueue()

    def run(self, attempts: Sequence[Attempt]) -> Iterator[Ended]:
        """Yields every attempt exactly once, as it ends or is given up."""
        for attempt in sorted(attempts, key=lambda attempt: attempt.priority):
            self._lane(attempt).waiting.append(attempt)
        while True:
            yield from self._open_attempts()
            if not self._workers:
                return
            if ended := self._inbox.get()():
                yield ended

    def _lane(self, attempt: Attempt) -> _Lane:
        model = attempt.model_to_ask
        if model and model.provider not in self._lanes:
            self._lanes[model.provider] = _Lane(2 * self._providers.slots(model.provider) + _SPARE_ATTEMPTS)
        return self._lanes[model.provider if model else None]

    def _open_attempts(self) -> Iterator[Ended]:
        while self._workers < self._concurrency:
            ready = [lane for lane in self._lanes.values() if lane.waiting and lane.open < lane.width]
            ready = [lane for lane in ready if self._pacing.allows(lane.waiting[0])]
            if not ready:
                return
            lane = min(ready, key=lambda lane: (lane.open, lane.waiting[0].priority))
            attempt = lane.waiting.popleft()
            if reason := self._obstacle(attempt):
                yield Ended(attempt, pending_because=reason)
                continue
            lane.open += 1
            self._pacing.opened(attempt)
            self._workers += 1
            threading.Thread(target=self._work, args=(attempt, lane), daemon=True).start()

    def _obstacle(self, attempt: Attempt) -> str | None:
        if self._runner.stop.is_set():
            return "The run was stopped."
        model = attempt.model_to_ask
        return self._providers.stopped(model) if model else None

    def _work(self, attempt: Attempt, lane: _Lane) -> None:
        is_in_lane = True

        def leave_lane() -> None:
            nonlocal is_in_lane
            lane.open -= is_in_lane
            is_in_lane = False

        def finish() -> Ended | None:
            leave_lane()
            self._workers -= 1
            self._pacing.closed(attempt, ended.row if ended else None)
            if ended is None:
                lane.waiting.append(attempt)
            return ended

        # Grading needs no provider, so the next conversation need not wait for it.
        on_submitted = (lambda: self._inbox.put(leave_lane)) if attempt.model_to_ask else (lambda: None)
        ended = self._carry_out(attempt, on_submitted)
        self._inbox.put(finish)

    def _carry_out(self, attempt: Attempt, on_submitted: Callable[[], None]) -> Ended | None:
        """`None` if it is to be tried again later."""
        try:
            return Ended(attempt, self._runner.carry_out(attempt, on_submitted))
        except Taken:
            time.sleep(_TAKEN_WAIT_S)
            return None
        except CutOff as error:
            return Ended(attempt, pending_because=str(error))
        except CveBenchError as error:
            reason = str(error)
        except OSError as error:
            reason = f"{error.strerror or error}: {error.filename or self._runner.folder.path}. Fix that and run again."
        except Exception as error:
            log.debug("%s failed unexpectedly.", attempt.key.label, exc_info=True)
            reason = f"cve-bench has a bug ({error!r}); run.log has the traceback."
        # Whatever kept this result from being stored would waste the next attempt's money too.
        self._runner.stop.set()
        return Ended(attempt, pending_because=reason)
