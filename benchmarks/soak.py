"""A long run against a provider that throttles, drops and stalls, killed at random and resumed.

It checks that no attempt is lost or doubled, that no sandbox is left, and that the host's memory stays flat.
No real model is asked. The exit code is 1 if a check fails.
"""

import itertools
import random
import re
import signal
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from benchmarks import workload
from benchmarks.figures import Figure, Invalid, Target, markdown_table, require
from cvebench.cli import options
from cvebench.results.index import read_result, result_files
from cvebench.sandbox.choose import local_sandboxes
from cvebench.sandbox.docker.engine import OWNER_LABEL, connect
from cvebench.wiring import values
from tests.support import toy
from tests.support.bench import Bench
from tests.support.provider_server import Drop, Fail, ProviderServer, Request, Say, Stall

PROVIDERS = ("openai", "anthropic", "poolside", "local")
CONCURRENCY = 20
_TROUBLES = {
    Fail("rate_limit", retry_after=0.2): 0.06,
    Fail("overloaded"): 0.02,
    Drop(): 0.02,
    Drop(midway=True): 0.02,
    Stall(): 0.005,
    Stall(byte_every_s=0.5): 0.005,
}
_SETTINGS = "[retry]\nfirst_wait_s = 0.05\nmax_wait_s = 0.5\ntries = 12\nhard_timeout_tries = 6\n"
_SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)
_SERIAL = re.compile(r"serial_(\d+)")


@dataclass
class Provider:
    """Writes a serial number into each fix, so that every conversation can be traced to a result."""

    chance: random.Random
    troubles: int = 0
    begun: set[str] = field(default_factory=set)
    serials: itertools.count = field(default_factory=itertools.count)

    def __call__(self, request: Request) -> object:
        if request.is_probe:
            return Say("OK")
        for trouble, share in _TROUBLES.items():
            if self.chance.random() < share:
                self.troubles += 1
                return trouble
        if request.turn == 1:
            note = {"path": f"toy/serial_{next(self.serials)}.py", "content": "pass\n"}
            return Say(calls=[("create_file", note), toy.FIX_CALL])
        self.begun.update(_SERIAL.findall(request.results[0]))
        return Say("Done.")


@dataclass
class Soak:
    bench: Bench
    words: list[str]
    provider: Provider
    saved: set[str] = field(default_factory=set)
    """The serials of all work that was on disk after a kill."""
    memory_mb: list[float] = field(default_factory=list)

    def run_until(self, results: int | None, number: int = signal.SIGKILL) -> None:
        """Start the run, and signal it once it has that many results. `None` lets it finish."""
        self.memory_mb.clear()
        log = self.bench.folder / "output.log"
        with log.open("w") as output:
            process = self.bench.start(*self.words, stdout=output, stderr=output)
        at_start, sandboxes = self._count(), set()
        try:
            while process.poll() is None:
                time.sleep(self.provider.chance.uniform(0.1, 0.5))
                # Only the latest: the ids of processes long gone may have been given to others.
                sandboxes = _descendants(process.pid) or sandboxes
                if (count := self._count()) > at_start:
                    self.memory_mb += _resident_mb(process.pid)
                if results is not None and count >= results:
                    process.send_signal(number)
                    process.wait()
        finally:
            process.kill()
        require(results is not None or process.returncode == 0, f"The run failed:\n{log.read_text()[-2000:]}")
        deadline = time.monotonic() + 60
        while any(map(_is_alive, sandboxes)) or self._containers(process.pid):
            require(time.monotonic() < deadline, "A sandbox outlived its run by a minute.")
            time.sleep(0.2)
        for file in [*result_files(self.bench.run_dir), *self.bench.run_dir.glob(".pending/*.json")]:
            self.saved.update(_SERIAL.findall(file.read_text()))

    def _count(self) -> int:
        return sum(1 for _ in self.bench.run_dir.glob("[!.]*__*.json"))

    def _containers(self, process_id: int) -> list[object]:
        """One that was created and never started runs nothing, and the next run removes it."""
        if self.bench.sandbox != "docker":
            return []
        with connect() as api:
            found = api.containers(filters={"label": OWNER_LABEL})
        return [one for one in found if one["Labels"][OWNER_LABEL].endswith(f":{process_id}")]


def _descendants(process_id: int) -> set[int]:
    children: set[int] = set()
    with suppress(OSError):
        for listing in Path(f"/proc/{process_id}/task").glob("*/children"):
            with suppress(OSError):
                children.update(map(int, listing.read_text().split()))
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


def soak(bench: Bench, attempts: int, kills: int, chance: random.Random) -> list[Figure]:
    trials = attempts // len(PROVIDERS)
    attempts = trials * len(PROVIDERS)
    words = ["run", "--prompt-type", "advisory", "--trials", str(trials), "--concurrency", str(CONCURRENCY)]
    words += [
        "--http-timeout",
        "3",
        "--hard-timeout",
        "6",
        "--model",
        *(f"{name}:soak" for name in PROVIDERS),
    ]
    (bench.folder / "cve-bench.toml").write_text(_SETTINGS)
    run = Soak(bench, words, provider := Provider(chance))
    with ProviderServer(provider, keep_requests=False) as server:
        bench.env |= server.env()
        # The second half runs unbroken, which is where growth in memory would show.
        stops = sorted(chance.sample(range(1, attempts // 2), kills))
        for results, number in zip(stops, itertools.cycle(_SIGNALS)):
            print(f"{signal.Signals(number).name} at {results} results", file=sys.stderr)
            run.run_until(results, number)
        begun_before = set(provider.begun)
        run.run_until(None)
    results = [read_result(file) for file in result_files(bench.run_dir)]
    kept = {_SERIAL.findall(result.patch or "")[0] for result in results if result.solved}
    require(len(provider.begun) >= len(kept), "The provider did not see the conversations' serial numbers.")
    early, _, _, late = _quarters(run.memory_mb)
    none = Target("at most", 0)
    return [
        Figure(
            "Attempts", attempts, "", note=f"{bench.sandbox}, {kills} kills, {provider.troubles} troubles"
        ),
        Figure("Without a solved result of their own", attempts - len(kept), "", none),
        Figure("Results beyond the plan", len(results) - attempts, "", none),
        Figure("Saved before a kill, and then lost or paid for again", len(run.saved - kept), "", none),
        Figure("Begun and thrown away with no kill", len(provider.begun - begun_before - kept), "", none),
        Figure("Cut off by a kill", len(begun_before - kept), "", Target("at most", kills * CONCURRENCY)),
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
            figures = soak(bench, arguments.attempts, arguments.kills, random.Random(arguments.seed))
        except Invalid as error:
            print(error, file=sys.stderr)
            return 1
    print(markdown_table(figures))
    return int(any(figure.is_missed for figure in figures))


if __name__ == "__main__":
    raise SystemExit(main())
