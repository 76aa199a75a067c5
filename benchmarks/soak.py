"""A long run against a provider that throttles, drops, stalls and goes down, under a budget that runs out.

The run is killed at random and resumed, and loses its sandboxes now and then. It checks that no attempt is lost or
misjudged, that no reply is paid for twice, that no sandbox is left, and that the host's memory stays flat.
No real model is asked. The exit code is 1 if a check fails.
"""

import itertools
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from benchmarks import workload
from benchmarks.figures import Figure, Invalid, Target, markdown_table, require
from benchmarks.troubles import TRIES, TURNS, TroubledProvider, is_right, serial_of
from cvebench.cli import options
from cvebench.results.index import read_result, result_files
from cvebench.sandbox.choose import local_sandboxes
from cvebench.sandbox.docker.engine import ENGINE_ERRORS, OWNER_LABEL, connect
from cvebench.wiring import values
from tests.support.bench import Bench
from tests.support.provider_server import ProviderServer

PROVIDERS = ("openai", "anthropic", "poolside", "local")
CONCURRENCY = 20
_SETTINGS = (
    f"[retry]\nfirst_wait_s = 0.05\nmax_wait_s = 0.5\ntries = {TRIES}\nhard_timeout_tries = 6\n"
    + "".join(
        f'[prices."{name}:soak"]\ninput_per_mtok = 100.0\noutput_per_mtok = 0.0\n' for name in PROVIDERS
    )
)
_REPLY_USD = 0.01
_SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)
_LOSSES = 3
_MAX_RESUMES = 5


@dataclass
class Soak:
    bench: Bench
    words: list[str]
    provider: TroubledProvider
    restart_engine: str | None
    memory_mb: list[float] = field(default_factory=list)
    wasted: Counter[str] = field(default_factory=Counter)
    """Replies that were paid for and are not on disk, by how their run ended."""

    def run(
        self, *flags: str, signal_at: tuple[int, int] | None = None, losses_at: Sequence[int] = ()
    ) -> int:
        """Each event comes at a number of results. Returns the exit code."""
        self.memory_mb, losses = [], sorted(losses_at)
        with self.log.open("w") as output:
            process = self.bench.start(*self.words, *flags, stdout=output, stderr=output)
        at_start, sandboxes = self._count(), set()
        try:
            while process.poll() is None:
                time.sleep(self.provider.chance.uniform(0.1, 0.5))
                # Only the latest: the ids of processes long gone may have been given to others.
                sandboxes = _descendants(process.pid) or sandboxes
                if (count := self._count()) > at_start:
                    self.memory_mb += _resident_mb(process.pid)
                if losses and count >= losses[0]:
                    print(f"Sandboxes lost at {losses.pop(0)} results", file=sys.stderr)
                    self._take_sandboxes_away(process.pid)
                if signal_at and count >= signal_at[0]:
                    process.send_signal(signal_at[1])
                    process.wait()
        finally:
            process.kill()
        deadline = time.monotonic() + 60
        while any(map(_is_alive, sandboxes)) or self._containers(process.pid):
            require(time.monotonic() < deadline, "A sandbox outlived its run by a minute.")
            time.sleep(0.2)
        missing = self.provider.replies - self._replies_on_disk() - self.wasted.total()
        self.wasted["signal" if signal_at else "otherwise"] += missing
        return process.returncode

    @property
    def log(self) -> Path:
        return self.bench.folder / "output.log"

    def _count(self) -> int:
        return sum(1 for _ in self.bench.run_dir.glob("[!.]*__*.json"))

    def _replies_on_disk(self) -> int:
        folder = self.bench.run_dir
        replies = {file.stem: file.read_bytes().count(b"\n") for file in folder.glob(".journals/*.jsonl")}
        replies |= {file.stem: TURNS for file in result_files(folder) if read_result(file).candidate.exists}
        return sum(replies.values())

    def _take_sandboxes_away(self, process_id: int) -> None:
        if self.restart_engine:
            subprocess.run(self.restart_engine, shell=True, check=True, stdout=subprocess.DEVNULL)
        elif self.bench.sandbox == "docker":
            with connect() as api:
                for container in self._containers(process_id):
                    with suppress(*ENGINE_ERRORS):
                        api.kill(container)
        else:
            for child in _children(process_id):
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)

    def _containers(self, process_id: int) -> list[str]:
        """One that was created and never started runs nothing, and the next run removes it."""
        if self.bench.sandbox != "docker":
            return []
        with connect() as api:
            found = api.containers(filters={"label": OWNER_LABEL})
        return [one["Id"] for one in found if one["Labels"][OWNER_LABEL].endswith(f":{process_id}")]


def _children(process_id: int) -> set[int]:
    children: set[int] = set()
    with suppress(OSError):
        for listing in Path(f"/proc/{process_id}/task").glob("*/children"):
            with suppress(OSError):
                children.update(map(int, listing.read_text().split()))
    return children


def _descendants(process_id: int) -> set[int]:
    children = _children(process_id)
    return children.union(*map(_descendants, children))


def _is_alive(process_id: int) -> bool:
    with suppress(OSError):
        return bool(Path(f"/proc/{process_id}/cmdline").read_bytes())
    return False


def _resident_mb(process_id: int) -> list[float]:
    with suppress(OSError):
        status = Path(f"/proc/{process_id}/status").read_text()
        return [int(size) * 1024 / 1e6 for size in re.findall(r"VmRSS:\s*(\d+) kB", status)]
    return []


def soak(
    bench: Bench, attempts: int, kills: int, chance: random.Random, restart_engine: str | None
) -> list[Figure]:
    trials = attempts // len(PROVIDERS)
    attempts = trials * len(PROVIDERS)
    words = ["run", "--prompt-type", "advisory", "--trials", str(trials), "--concurrency", str(CONCURRENCY)]
    words += [
        "--http-timeout",
        "5",
        "--hard-timeout",
        "10",
        "--model",
        *(f"{name}:soak" for name in PROVIDERS),
    ]
    (bench.folder / "cve-bench.toml").write_text(_SETTINGS)
    run = Soak(bench, words, provider := TroubledProvider(chance), restart_engine)
    with ProviderServer(provider, keep_requests=False) as server:
        bench.env |= server.env()
        run.run("--budget", f"{attempts * TURNS * _REPLY_USD / 10:.2f}")
        require(
            "is reached" in run.log.read_text(), f"The budget did not end the run:\n{run.log.read_text()}"
        )
        # The second half runs unbroken, which is where growth in memory would show.
        stops = sorted(chance.sample(range(attempts // 8, attempts // 2), kills))
        for results, number in zip(stops, itertools.cycle(_SIGNALS)):
            print(f"{signal.Signals(number).name} at {results} results", file=sys.stderr)
            run.run(signal_at=(results, number))
        run.run(losses_at=chance.sample(range(attempts * 6 // 10, attempts * 9 // 10), _LOSSES))
        early, _, _, late = _quarters(run.memory_mb)
        is_whole = any(run.run() == 0 for _ in range(_MAX_RESUMES))
        require(is_whole, f"The run does not come to an end:\n{run.log.read_text()[-2000:]}")
    results = [read_result(file) for file in result_files(bench.run_dir)]
    verdicts = {serial_of(result.patch or ""): result.solved for result in results}
    wrong = sum(solved is not is_right(serial) for serial, solved in verdicts.items())
    note = f"{bench.sandbox}, {kills} kills, {provider.troubles} troubles, {provider.outages} long outages"
    none = Target("at most", 0)
    return [
        Figure("Attempts", attempts, "", note=note),
        Figure("Without a result of their own", attempts - len(verdicts), "", none),
        Figure("Results beyond the plan", len(results) - attempts, "", none),
        Figure("Wrong verdicts", wrong, "", none),
        Figure(
            "Replies paid twice, at a kill",
            run.wasted["signal"],
            "",
            Target("at most", kills * len(PROVIDERS)),
        ),
        Figure("Replies paid twice, with no kill", run.wasted["otherwise"], "", none),
        Figure("Host memory, late over early", late / early, "x", Target("under", 1.1), f"{late:.0f} MB"),
    ]


def _quarters(samples: list[float]) -> list[float]:
    size = len(samples) // 4
    require(size, "The run was too short to show its memory. Raise --attempts.")
    return [median(samples[start : start + size]) for start in range(0, 4 * size, size)]


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--attempts", type=values.count, default=1000)
    parser.add_argument("--kills", type=values.count, default=7)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sandbox", choices=("docker", "bubblewrap"), help="default: as auto")
    parser.add_argument(
        "--restart-engine", metavar="COMMAND", help="without it, the sandboxes are killed instead"
    )
    options.add_cache_option(parser)
    arguments = parser.parse_args()
    if arguments.attempts < 10 * arguments.kills:
        parser.error("--attempts must be at least ten times --kills")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="cve-bench-soak-") as folder:
        sandbox = arguments.sandbox or local_sandboxes()[0]
        bench = workload.open_bench(Path(folder), arguments.cache_dir.resolve(), sandbox)
        try:
            figures = soak(
                bench,
                arguments.attempts,
                arguments.kills,
                random.Random(arguments.seed),
                arguments.restart_engine,
            )
        except Invalid as error:
            print(error, file=sys.stderr)
            return 1
    print(markdown_table(figures))
    return int(any(figure.is_missed for figure in figures))


if __name__ == "__main__":
    raise SystemExit(main())
