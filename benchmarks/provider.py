"""Whole runs against a scripted provider on loopback: how busy its slots are, and the host's memory."""

import re
import threading
import time
from collections import defaultdict
from pathlib import Path

from benchmarks import workload
from benchmarks.figures import Figure, Target, require
from cvebench.tasks.task import REQUIRED_PROMPT_TYPES
from tests.support.bench import Bench
from tests.support.provider_server import ProviderServer, Request, Say

PROVIDERS = ("openai", "anthropic", "poolside")
NIGHT_MODELS = (*(f"{name}:scripted-a" for name in PROVIDERS), "openai:scripted-b", "anthropic:scripted-b")
_REPLY_S = 1
_ATTEMPTS_A_PROVIDER = 20
_OPEN_ATTEMPTS = 20
_PLAN_SIZES = (2_250, 22_500)
_PATIENCE_S = 600


def scripted_reply(request: Request, turns: int = workload.TURNS) -> Say:
    """A shorter attempt has fewer reads, and still ends with the edit."""
    return Say("OK") if request.is_probe else Say(calls=[workload.TOOL_CALLS[-turns:][request.turn - 1]])


def measure_slots(bench: Bench, turns: int) -> list[Figure]:
    """As the provider sees it: making a request and reading its reply count as idle."""
    spans: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)

    def script(request: Request) -> Say:
        if not request.is_probe:
            started = time.perf_counter()
            time.sleep(_REPLY_S)
            spans[request.provider].append((started, time.perf_counter()))
        return scripted_reply(request, turns)

    with ProviderServer(script, keep_requests=False) as server:
        bench.env |= server.env()
        models = NIGHT_MODELS[: len(PROVIDERS)]
        bench.run("--model", *models, "--trials", _ATTEMPTS_A_PROVIDER, "--max-turns", turns)
    attempts = _ATTEMPTS_A_PROVIDER * len(PROVIDERS)
    require(sum(result["solved"] for result in bench.results().values()) == attempts, "A fix did not pass.")
    require(max(server.most_at_once.values()) == 1, "A provider had more than one request at once.")
    shares = {provider: _busy_percent(spans[provider]) for provider in PROVIDERS}
    name = f"Least busy request slot, {attempts} attempts of {turns} turns, {bench.sandbox}"
    note = ", ".join(f"{provider} {share:.1f}" for provider, share in shares.items())
    return [Figure(name, min(shares.values()), "%", Target("at least", 95), note)]


def _busy_percent(spans: list[tuple[float, float]]) -> float:
    return 100 * sum(end - start for start, end in spans) / (spans[-1][1] - spans[0][0])


def measure_memory(bench: Bench) -> list[Figure]:
    return [
        Figure(
            f"Host memory with {_OPEN_ATTEMPTS} attempts open, in a plan of {size:,}",
            _peak_mb(bench, size),
            "MB",
            Target("under", 400),
            "peak resident size of the host process, without its sandboxes",
        )
        for size in _PLAN_SIZES
    ]


def _peak_mb(bench: Bench, plan_size: int) -> float:
    """The provider holds back every last reply, so that all open attempts have a whole transcript."""
    held: list[str] = []

    def script(request: Request) -> Say:
        if request.turn == workload.TURNS:
            held.append(request.provider)
            measured.wait()
        return scripted_reply(request)

    measured = threading.Event()
    words = [
        "run",
        "--model",
        *NIGHT_MODELS,
        "--trials",
        plan_size // len(NIGHT_MODELS) // len(REQUIRED_PROMPT_TYPES),
    ]
    words += ["--concurrency", _OPEN_ATTEMPTS, "--run-id", plan_size, "--provider-concurrency"]
    words += [f"{provider}={_OPEN_ATTEMPTS}" for provider in PROVIDERS]
    log, deadline = bench.folder / "stderr.log", time.monotonic() + _PATIENCE_S
    with ProviderServer(script, keep_requests=False) as server, log.open("w") as errors:
        bench.env |= server.env()
        process = bench.start(*words, stderr=errors)
        try:
            while len(held) < _OPEN_ATTEMPTS:
                is_hopeful = process.poll() is None and time.monotonic() < deadline
                require(is_hopeful, f"Only {len(held)} attempts reached their last turn.\n{log.read_text()}")
                time.sleep(0.2)
            status = Path(f"/proc/{process.pid}/status").read_text()
        finally:
            process.terminate()
            measured.set()
            process.communicate()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e6
