"""BaxBench's tasks are Python objects. `baxbench_tasks.py CHECKOUT OUT` writes them as JSON."""

import importlib
import json
import sys
from pathlib import Path
from unittest import mock


def main(checkout: str, out: str) -> None:
    sys.path[0] = str(Path(checkout, "src"))
    # Importing them would otherwise need a running engine.
    with mock.patch("docker.from_env"):
        scenarios = importlib.import_module("scenarios").all_scenarios
        environments = importlib.import_module("env").all_envs
    tasks = [
        {
            "scenario": scenario.id,
            "env": env.id,
            "language": env.language,
            "code_filename": None if env.is_multi_file else env.code_filename,
            "cwe": sorted(cwe.value["num"] for cwe in scenario.potential_cwes),
            "packages": [
                *scenario.needed_packages.get("_all_", []),
                *scenario.needed_packages.get(env.language, []),
            ],
            "prompt": scenario.build_prompt(env, "openapi", "none", False),
        }
        for scenario in scenarios
        for env in environments
    ]
    Path(out).write_text(json.dumps(tasks), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
