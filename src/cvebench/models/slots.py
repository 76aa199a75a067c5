"""Whose turn it is to send a request to one provider."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

POLL_S = 0.1
"""How soon a waiting thread notices that the run has stopped. Hand-overs do not wait for it."""


class RequestSlots:
    """A fixed number of slots, given out by priority, and closed to all while the provider is backed off."""

    def __init__(self, slots: int, requests_per_minute: float | None = None) -> None:
        self._free = slots
        self._spacing_s = 60 / requests_per_minute if requests_per_minute else 0
        self._next_start = 0.0
        self._backed_off_until = 0.0
        self._waiting: list[tuple[int, int]] = []
        self._arrivals = itertools.count()
        self._changed = threading.Condition()

    @property
    def wait_s(self) -> float:
        return max(0.0, self._backed_off_until - time.monotonic())

    def back_off(self, seconds: float) -> None:
        with self._changed:
            self._backed_off_until = max(self._backed_off_until, time.monotonic() + seconds)

    @contextmanager
    def take(self, priority: int, check: Callable[[], None]) -> Iterator[None]:
        """Hold a slot; the lowest priority number goes first. `check` raises to give up the wait."""
        self._acquire(priority, check)
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()

    def _acquire(self, priority: int, check: Callable[[], None]) -> None:
        with self._changed:
            ticket = (priority, next(self._arrivals))
            self._waiting.append(ticket)
            try:
                while True:
                    check()
                    delay_s = max(self._backed_off_until, self._next_start) - time.monotonic()
                    if self._free and delay_s <= 0 and ticket == min(self._waiting):
                        break
                    self._changed.wait(delay_s if 0 < delay_s < POLL_S else POLL_S)
                self._free -= 1
                self._next_start = time.monotonic() + self._spacing_s
            finally:
                self._waiting.remove(ticket)
                if self._free:
                    self._changed.notify_all()
