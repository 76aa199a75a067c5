"""What a back end must offer: an environment built from a recipe, and a pipe to the harness inside it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Protocol

from cvebench.errors import CveBenchError
from harness import layout
from harness.protocol import Allowance

SANDBOX_UID = 1000
BUILD_TIMEOUT_S = 1800
KEPT_ERROR_BYTES = 2000
_LOG_TAIL_LINES = 25

Network = Literal["none", "filtered", "open"]
"""What a sandbox has beyond its loopback. `check` proves that a filtered network lets nothing through."""


def harness_command(mode: str) -> list[str]:
    return [str(layout.PYTHON), "-E", "-S", "-m", "harness.run", mode]


@dataclass(frozen=True)
class SandboxLimits:
    memory_mb: int = 4096
    processes: int = 512
    disk_mb: int = 1024
    """For the working tree, and again for /tmp."""
    test_timeout_s: float = 300
    """For one run of pytest."""

    @property
    def allowance(self) -> Allowance:
        return Allowance(self.test_timeout_s, self.memory_mb)

    def as_recorded(self) -> dict[str, float]:
        """All as floats, so that 300 and 300.0 give one fingerprint."""
        return {name: float(value) for name, value in asdict(self).items()}


@dataclass(frozen=True)
class Recipe:
    name: str
    fingerprint: str
    """Of all that `write_context` writes, and of the Dockerfile."""
    write_context: Callable[[Path], None]
    """Fills a folder with `source/`, `source.sh` and `task/`. Called only when a build is needed."""
    dockerfile: str | None = None
    script: str = "setup-task.sh"
    """What builds it. The tree that this leaves in /repo is the task's, or holds an installed agent."""
    why_unpublishable: str | None = None


@dataclass(frozen=True)
class Image:
    id: str
    was_built: bool = False
    """False when it was up to date."""
    agent: str | None = None
    """The id of a second image, whose tree the sandbox is to see, read-only, in /opt/agent."""


class BuildError(CveBenchError):
    def __init__(self, name: str, log: Path, advice: str = "") -> None:
        tail = log.read_text(encoding="utf-8", errors="replace").splitlines()[-_LOG_TAIL_LINES:]
        super().__init__("\n    ".join([f"The build of {name} failed. {advice}The end of {log}:", *tail]))


class Pipe(Protocol):
    """The standard input and output of `python -m harness.run` in a sandbox of its own."""

    def write(self, data: bytes, timeout_s: float) -> None:
        """Raises `OSError` if the sandbox is gone or does not read."""

    def read(self, timeout_s: float) -> bytes | None:
        """What has arrived, `None` if nothing has, and empty bytes once the sandbox is gone."""

    def errors(self) -> str:
        """The last `KEPT_ERROR_BYTES` of its standard error."""

    def outage(self) -> str | None:
        """Evidence from outside the sandbox that the back end, and not the code inside, ended it."""

    def close(self) -> None:
        """Destroy the sandbox and everything in it."""


class Backend(Protocol):
    name: str
    runs_dockerfiles: bool
    network: Network
    idles_cheaply: bool
    """Whether a sandbox may wait unused. On a cluster it would hold its share of a quota."""

    def check(self) -> None:
        """Raise an error with its remedy if no sandbox can be started."""

    def answers(self) -> bool:
        """False while its engine is away."""

    def enforces(self) -> str:
        """Which limits really hold here, in a sentence."""

    def build_base(self) -> Image:
        """What all tasks share. It can be started, with an empty tree."""

    def build(self, recipe: Recipe) -> Image:
        """Build what is not up to date, the base included. Safe to call from several threads."""

    def find(self, recipe: Recipe) -> Image | None:
        """The image, if it is built and up to date."""

    def is_intact(self, image: Image) -> bool:
        """Whether it still holds what was built."""

    def start(self, image: Image, mode: str, limits: SandboxLimits) -> Pipe:
        """Raises `InfraError`."""

    def shell(self, image: Image, limits: SandboxLimits) -> int:
        """Give the user's terminal a shell in a sandbox, and return its exit code."""

    def clean(self, *, images: bool) -> list[str]:
        """Remove our own leftovers, and with `images` all that we built. Returns what went."""
