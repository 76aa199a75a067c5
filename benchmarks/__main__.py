"""Measure what the harness costs, against its targets, and print a Markdown table.

No real model is asked. The exit code is 1 if a target is missed or a measurement fails.
"""

import os
import platform
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from benchmarks import commands, provider, relay, workload
from benchmarks.attempt import Race
from benchmarks.figures import Figure, Invalid, markdown_table
from cvebench.cli import options
from cvebench.errors import CveBenchError
from cvebench.sandbox.choose import local_sandboxes
from cvebench.sandbox.sandboxes import available_cores
from cvebench.wiring import values

MEASURES = ("attempt", "slots", "relay", "help", "rerun", "memory", "build")


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=MEASURES, default=MEASURES, help="default: all")
    add("--repeats", type=values.count, default=10, metavar="N", help="for each median (default: 10)")
    add("--mini-swe-agent", type=options.folder, metavar="VENV", help="an environment with that package")
    add("--harbor", type=options.folder, metavar="VENV", help="an environment with that package")
    add("--sandbox", choices=("docker", "bubblewrap"), help="for all but `attempt` (default: as auto)")
    add("--base-image", default=os.environ.get("CVE_BENCH_BASE_IMAGE"), metavar="IMAGE")
    turns = range(1, workload.TURNS + 1)
    add("--turns", type=int, choices=turns, default=5, metavar="N", help="in `slots`; each takes 20 s (5)")
    add("--task", nargs="+", metavar="ID", help="for `build`, which first builds them (default: all)")
    options.add_cache_option(parser)
    return parser.parse_args()


def measure(name: str, arguments: Namespace, folder: Path) -> list[Figure]:
    task_ids = commands.NIGHT_TASKS if name == "rerun" else [workload.TASK_ID]
    sandbox = arguments.sandbox or local_sandboxes()[0]
    bench = workload.open_bench(folder, arguments.cache_dir.resolve(), sandbox, task_ids)
    bench.env |= {"CVE_BENCH_BASE_IMAGE": arguments.base_image} if arguments.base_image else {}
    match name:
        case "attempt":
            race = Race(bench, arguments.base_image)
            race.enter_all(arguments.mini_swe_agent, arguments.harbor)
            return race.run(arguments.repeats)
        case "slots":
            return provider.measure_slots(bench, arguments.turns)
        case "relay":
            return relay.measure_relay(bench)
        case "help":
            return commands.measure_help(bench, arguments.repeats)
        case "rerun":
            return commands.measure_rerun(bench, arguments.repeats)
        case "memory":
            return provider.measure_memory(bench)
        case _:
            return commands.measure_build(bench, arguments.repeats, arguments.task)


def main() -> int:
    arguments = parse_arguments()
    machine = f"{available_cores()} cores, {platform.platform()}, Python {platform.python_version()}"
    print(f"{machine}, load {os.getloadavg()[0]:.1f} at the start\n", flush=True)
    figures, has_failed = [], False
    for name in arguments.only:
        print(f"Measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="cve-bench-speed-") as folder:
            try:
                figures += measure(name, arguments, Path(folder))
            # The tests' support code reports a command that failed by an assertion.
            except (Invalid, CveBenchError, AssertionError) as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                has_failed = True
    print(markdown_table(figures))
    return int(has_failed or any(figure.is_missed for figure in figures))


if __name__ == "__main__":
    raise SystemExit(main())
