"""What another benchmark is opened with."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cvebench.sandbox.sandboxes import TestSlots


@dataclass(frozen=True)
class Judge:
    """A model that grades, behind a server that speaks Chat Completions."""

    model: str
    base_url: str
    key: str = field(repr=False)


@dataclass(frozen=True)
class UpstreamOptions:
    cache_dir: Path
    checkout: Path | None = None
    allow_empty: bool = False
    allow_privileged: bool = False
    judges: Sequence[Judge] = ()
    slots: TestSlots = field(default_factory=TestSlots)
    stop: threading.Event = field(default_factory=threading.Event)
