"""What a back end is opened with."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from cvebench.config import KubernetesTable


@dataclass(frozen=True)
class BackendOptions:
    cache_dir: Path
    base_image: str | None = None
    skip_base: bool = False
    kubernetes: KubernetesTable = field(default_factory=KubernetesTable)
    stop: threading.Event = field(default_factory=threading.Event)
