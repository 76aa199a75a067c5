"""What another benchmark is opened with."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from cvebench.models.relay.relay import Relay
from cvebench.sandbox.sandboxes import TestSlots


class OpenRelay(Protocol):
    def __call__(self, *, attempt: str) -> Relay: ...


@dataclass(frozen=True)
class Judge:
    """A model that grades."""

    model: str
    open_relay: OpenRelay


@dataclass(frozen=True)
class UpstreamOptions:
    cache_dir: Path
    checkout: Path | None = None
    allow_empty: bool = False
    allow_privileged: bool = False
    judges: Sequence[Judge] = ()
    slots: TestSlots = field(default_factory=TestSlots)
    stop: threading.Event = field(default_factory=threading.Event)
