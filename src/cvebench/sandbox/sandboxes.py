"""What the rest of the product holds: a back end, its limits, and a share of the processor."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from cvebench.errors import CutOff, InfraError
from cvebench.sandbox.interface import Backend, Image, SandboxLimits
from cvebench.sandbox.patience import EnginePatience
from cvebench.sandbox.session import Session, open_session
from cvebench.sandbox.standby import Standby


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class TestSlots:
    """Test runs take turns, so that many workers on few cores cannot turn a right fix into a time-out."""

    __test__ = False

    def __init__(self, count: int | None = None, stop: threading.Event | None = None) -> None:
        self.count = count or available_cores()
        self._free = threading.Semaphore(self.count)
        self._stop = stop or threading.Event()

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._free:
            if self._stop.is_set():
                raise CutOff("The run was stopped.")
            yield


@dataclass(frozen=True)
class Sandboxes:
    backend: Backend
    limits: SandboxLimits = field(default_factory=SandboxLimits)
    test_slots: TestSlots = field(default_factory=TestSlots)
    stop: threading.Event = field(default_factory=threading.Event)
    _standbys: dict[tuple[int, str, str], Standby] = field(default_factory=dict, init=False)
    _patience: EnginePatience = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_patience", EnginePatience(self.backend, self.stop))

    @property
    def recorded_network(self) -> Literal["open"] | None:
        """Only a network from which an agent could fetch the fix keeps results apart."""
        return "open" if self.backend.network == "open" else None

    def open(self, image: Image, mode: str) -> AbstractContextManager[Session]:
        standby = self._standbys.pop((threading.get_ident(), image.id, mode), None)
        return standby.use() if standby else self._open_new(image, mode)

    @contextmanager
    def starting_ahead(self, image: Image, mode: str) -> Iterator[None]:
        """Start the sandbox that this thread's next `open` of this image and mode will get."""
        key = (threading.get_ident(), image.id, mode)
        if self.backend.idles_cheaply:
            self._standbys[key] = Standby(partial(self._open_new, image, mode))
        try:
            yield
        finally:
            if unused := self._standbys.pop(key, None):
                unused.close()

    @contextmanager
    def _open_new(self, image: Image, mode: str) -> Iterator[Session]:
        with ExitStack() as stack:
            while True:
                tried_at = time.monotonic()
                try:
                    session = stack.enter_context(
                        open_session(self.backend, image, mode, self.limits, self.stop)
                    )
                    break
                except InfraError:
                    if not self._patience.explains(tried_at):
                        raise
            yield session
