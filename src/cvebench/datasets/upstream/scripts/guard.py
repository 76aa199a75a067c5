"""Runs an evaluator: `guard.py SCRIPT ARGS...` or `guard.py -m MODULE ARGS...`.

What it starts through the Docker SDK is labelled, so that it can be removed, and publishes ports on loopback
only. The engine's refusals are noted, because evaluators report them as they do broken code.
"""

import importlib
import json
import os
import runpy
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any


def guard_docker(labels: dict[str, str], faults: Path) -> None:
    try:
        client = importlib.import_module("docker").APIClient
    except ImportError:
        return
    create, build = client.create_container_from_config, client.build

    def noting_faults(call: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*arguments: Any, **keywords: Any) -> Any:
            try:
                return call(*arguments, **keywords)
            except Exception as error:
                faults.write_text(str(error), encoding="utf-8")
                raise

        return noted

    def create_guarded(self: Any, config: dict[str, Any], *arguments: Any, **keywords: Any) -> Any:
        config["Labels"] = {**(config.get("Labels") or {}), **labels}
        for bindings in ((config.get("HostConfig") or {}).get("PortBindings") or {}).values():
            for binding in bindings:
                binding["HostIp"] = "127.0.0.1"
        return create(self, config, *arguments, **keywords)

    def build_labelled(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return build(self, *arguments, **{**keywords, "labels": {**(keywords.get("labels") or {}), **labels}})

    client.create_container_from_config = noting_faults(create_guarded)
    client.start = noting_faults(client.start)
    client.build = build_labelled


def end_with_the_host() -> None:
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    end_with_the_host()
    guard_docker(json.loads(os.environ["CVE_BENCH_LABELS"]), Path(os.environ["CVE_BENCH_FAULTS"]))
    if sys.argv[1] == "-m":
        sys.argv, sys.path[0] = sys.argv[2:], str(Path.cwd())
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path[0] = sys.argv[1:], str(Path(sys.argv[1]).absolute().parent)
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
