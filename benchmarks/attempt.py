"""One scripted attempt in each harness, in turns, so that a change in the machine's load hits all alike."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import workload
from benchmarks.figures import Figure, Target, median_time
from benchmarks.ours import OurRunner, floor
from benchmarks.peers import Harbor, MiniSweAgent, why_absent, why_no_compose
from cvebench.errors import CveBenchError
from cvebench.interchange.harbor.image import build_prebuilt
from cvebench.sandbox.choose import choose_backend
from cvebench.sandbox.options import BackendOptions
from tests.support.bench import Bench

DOCKER, BUBBLEWRAP, FLOOR = "cve-bench on Docker", "cve-bench on bubblewrap", "the floor"
MINI, HARBOR, HARBOR_VERDICT = "mini-swe-agent", "Harbor", "Harbor up to its verdict"
_RATIOS = (
    (DOCKER, FLOOR, Target("at most", 1.25)),
    (MINI, DOCKER, Target("at least", 2)),
    (HARBOR, DOCKER, Target("at least", 8)),
    (HARBOR_VERDICT, DOCKER, None),
    (MINI, BUBBLEWRAP, Target("at least", 4)),
)


@dataclass
class Race:
    bench: Bench
    base_image: str | None
    attempts: dict[str, Callable[[], float]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    harbor: Harbor | None = None

    def enter_all(self, mini: Path | None, harbor: Path | None) -> None:
        self._enter_ours(BUBBLEWRAP, "bubblewrap")
        if (docker := self._enter_ours(DOCKER, "docker")) is None:
            self.skipped |= dict.fromkeys((FLOOR, MINI, HARBOR), self.skipped[DOCKER])
            return
        # Our image, with the tree already in /repo. Our own sandboxes copy it there at every start.
        environment = docker.dataset.environment(workload.TASK_ID)
        image = build_prebuilt(environment.task, environment.image)
        self.attempts[FLOOR] = partial(floor, image)
        no_client = None if shutil.which("docker") else "it needs the `docker` command"
        if reason := why_absent("--mini-swe-agent", mini, "mini") or no_client:
            self.skipped[MINI] = reason
        elif mini:
            peer = MiniSweAgent(mini, image, self.bench.folder / "mini")
            self.attempts[MINI], self.versions[MINI] = peer.attempt, peer.version
        if reason := why_absent("--harbor", harbor, "harbor") or no_client or why_no_compose():
            self.skipped[HARBOR] = reason
        elif harbor:
            self.harbor = Harbor(harbor, image, self.bench.folder / "harbor")
            self.attempts[HARBOR], self.versions[HARBOR] = self.harbor.attempt, self.harbor.version

    def _enter_ours(self, name: str, sandbox: str) -> OurRunner | None:
        backend = choose_backend(sandbox, BackendOptions(self.bench.cache_dir, self.base_image))
        try:
            backend.check()
        except CveBenchError as error:
            self.skipped[name] = str(error)
            return None
        runner = OurRunner(self.bench, backend)
        self.attempts[name] = runner.attempt
        return runner

    def run(self, repeats: int) -> list[Figure]:
        samples_s: dict[str, list[float]] = {name: [] for name in self.attempts}
        names = list(self.attempts)
        for number in range(repeats):
            print(f"Round {number + 1} of {repeats}", file=sys.stderr)
            for name in names:
                samples_s[name].append(self.attempts[name]())
            names = names[1:] + names[:1]
        if self.harbor:
            samples_s[HARBOR_VERDICT] = self.harbor.to_verdict_s
        else:
            self.skipped[HARBOR_VERDICT] = self.skipped[HARBOR]
        figures = [median_time(self._title(name), samples) for name, samples in samples_s.items()]
        for over, under, target in _RATIOS:
            reason = self.skipped.get(over) or self.skipped.get(under)
            ratio = None if reason else median(samples_s[over]) / median(samples_s[under])
            figures.append(Figure(f"Time ratio: {over} / {under}", ratio, "x", target, reason or ""))
        return figures

    def _title(self, name: str) -> str:
        return f"An attempt: {name} {self.versions.get(name, '')}".strip()
