"""`baxbench_control.py CHECKOUT ORDER OUT` builds a BaxBench environment around known-good files."""

import importlib
import json
import logging
import sys
from pathlib import Path


def main(checkout: str, order_file: str, out: str) -> None:
    sys.path[0] = str(Path(checkout, "src"))
    order = json.loads(Path(order_file).read_text(encoding="utf-8"))
    (env,) = (env for env in importlib.import_module("env").all_envs if env.id == order["env"])
    commands = [*importlib.import_module("env.base").COMMON_DOCKER_RUN_COMMANDS, *order["packages"]]
    files = {Path(path): text for path, text in order["files"].items()}
    Path(out).write_text(
        env.build_docker_image(files, commands, logging.getLogger(), no_cache=order["afresh"])
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
