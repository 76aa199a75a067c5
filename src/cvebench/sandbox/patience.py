"""Waiting for an engine that has gone away, as one does while it restarts."""

import logging
import threading
import time

from cvebench.errors import CutOff
from cvebench.sandbox.interface import Backend

log = logging.getLogger(__name__)

PATIENCE_S = 120
_POLL_S = 1


class EnginePatience:
    """One wait serves all threads. Once it has run out, nobody waits until the engine has answered again."""

    def __init__(self, backend: Backend, stop: threading.Event) -> None:
        self._backend = backend
        self._stop = stop
        self._lock = threading.Lock()
        self._has_given_up = False
        self._returned_at = 0.0

    def explains(self, tried_at: float) -> bool:
        """Whether the engine has been away since a start that failed, and is now back."""
        with self._lock:
            if self._backend.answers():
                self._has_given_up = False
            elif not self._has_given_up:
                self._wait()
            return not self._has_given_up and self._returned_at > tried_at

    def _wait(self) -> None:
        log.warning("The engine does not answer. Waiting up to %d s for it.", PATIENCE_S)
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            if self._stop.wait(_POLL_S):
                raise CutOff("The run was stopped.")
            if self._backend.answers():
                log.info("The engine is back.")
                self._returned_at = time.monotonic()
                return
        self._has_given_up = True
