"""Where the tasks and the cache are, and which sandbox runs them."""

import threading
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field

from cvebench.config import Config, KubernetesTable, default_base_image, default_cache_dir, load_config
from cvebench.datasets.cve import CveDataset
from cvebench.resources import TASKS_DIR
from cvebench.sandbox.choose import choose_backend
from cvebench.sandbox.interface import SandboxLimits
from cvebench.sandbox.options import BackendOptions
from cvebench.sandbox.sandboxes import Sandboxes, TestSlots
from cvebench.tasks.corpus import Corpus


class Setup(BaseModel):
    """Each field means what the flag of its name does. `cve-bench.toml` is read when it is first needed."""

    tasks_dir: Path = TASKS_DIR
    cache_dir: Path = Field(default_factory=default_cache_dir)
    sandbox: str | None = None
    base_image: str | None = Field(default_factory=default_base_image)
    skip_base: bool = False
    registry: str | None = None
    allow_open_network: bool = False

    @cached_property
    def config(self) -> Config:
        return load_config()

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.tasks_dir, self.cache_dir)

    @property
    def limits(self) -> SandboxLimits:
        return SandboxLimits(**self.config.sandbox.model_dump(exclude_none=True, exclude={"test_slots"}))

    @property
    def kubernetes(self) -> KubernetesTable:
        flags = {"registry": self.registry, "allow_open_network": self.allow_open_network}
        return self.config.kubernetes.model_copy(
            update={name: value for name, value in flags.items() if value}
        )

    def open_sandboxes(self, remembered: str | None = None) -> Sandboxes:
        """`remembered` is the sandbox of a run folder, which holds unless another is named."""
        stop = threading.Event()
        options = BackendOptions(self.cache_dir, self.base_image, self.skip_base, self.kubernetes, stop)
        backend = choose_backend(self.sandbox or remembered or "auto", options)
        return Sandboxes(backend, self.limits, TestSlots(self.config.sandbox.test_slots, stop), stop)

    def open_cve_dataset(self, remembered: str | None = None) -> CveDataset:
        return CveDataset(self.corpus, self.open_sandboxes(remembered))
