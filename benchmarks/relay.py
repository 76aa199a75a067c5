"""What the way from an outside agent to its provider adds to a request."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks import timed_requests
from benchmarks.figures import Figure, Target, require
from tests.support.bench import Bench
from tests.support.provider_server import ProviderServer, Say


def measure_relay(bench: Bench) -> list[Figure]:
    script = Path(timed_requests.__file__)
    with ProviderServer(lambda _: Say("More."), keep_requests=False) as server:
        bench.env |= server.env()
        command = f"python /opt/agent/{script.name}"
        bench.run("--model", "local:scripted", "--agent-command", command, "--agent-files", script)
        direct = subprocess.run(
            [sys.executable, script],
            env={"OPENAI_BASE_URL": server.url("local")},
            capture_output=True,
            check=True,
        )
    (file,) = bench.run_dir.glob("cve__command/*.json")
    result = json.loads(file.read_bytes())
    require(len(result["turns"]) == timed_requests.REQUESTS, f"The agent said: {result['agent_exit']}")
    relayed_ms, direct_ms = float(result["agent_exit"]["output"]), float(direct.stdout)
    note = f"median of {timed_requests.REQUESTS}: {relayed_ms:.1f} ms relayed, {direct_ms:.1f} ms direct"
    return [
        Figure(
            f"Added to a request by relaying, {bench.sandbox}",
            relayed_ms - direct_ms,
            "ms",
            Target("under", 20),
            note,
        )
    ]
