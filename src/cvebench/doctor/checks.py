"""Checks of the machine. Each gives what it found, or raises an error with the remedy."""

import json
import os
import shutil
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cvebench.browser import find_browser
from cvebench.cache import our_parts, size_bytes
from cvebench.config import Config
from cvebench.errors import CveBenchError
from cvebench.models.routing import find_provider, has_key
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.seals import damaged_folders
from harness import layout

GIGABYTE = 1024**3
NEEDED_DISK_GB = 5
_NETWORKS = {
    "none": "with no network",
    "filtered": "unable to reach another pod",
    "open": "with an OPEN network, as you allowed",
}
# It calls only a port of the loopback address: the doctor's own, if the sandbox shares this machine's.
_LOOK_AROUND = """
import json, os, socket, sys
with socket.socket() as probe:
    probe.settimeout(2)
    reached = probe.connect_ex(("127.0.0.1", int(sys.argv[1]))) == 0
routes = [line.split()[0] for line in open("/proc/net/route").readlines()[1:]]
print(json.dumps({"reached": reached, "routes": sorted(set(routes) - {"lo"}), "uid": os.getuid()}))
"""


@dataclass(frozen=True)
class Finding:
    name: str
    state: Literal["ok", "warning", "failed"]
    text: str


def examine(name: str, check: Callable[[], str], *, required: bool = True) -> Finding:
    try:
        return Finding(name, "ok", check())
    except (CveBenchError, OSError) as error:
        return Finding(name, "failed" if required else "warning", str(error))


def check_sandbox(sandboxes: Sandboxes) -> str:
    backend = sandboxes.backend
    backend.check()
    image = backend.build_base()
    with socket.create_server(("127.0.0.1", 0)) as listener, sandboxes.open(image, "command") as session:
        port = str(listener.getsockname()[1])
        finished = session.run_command(str(layout.PYTHON), "-c", _LOOK_AROUND, port)
    if finished.exit_code != 0:
        raise CveBenchError(f"Python does not run in the sandbox. Try another --sandbox. {finished.output}")
    seen = json.loads(finished.output)
    if seen["reached"] or (seen["routes"] and backend.network == "none") or seen["uid"] == 0:
        raise CveBenchError(f"The sandbox is not closed ({seen}). Do not run models; try another --sandbox.")
    return f"{backend.name} starts, unprivileged and {_NETWORKS[backend.network]}, and enforces {backend.enforces()}."


def check_disk(folder: Path) -> str:
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not os.access(existing, os.W_OK):
        raise CveBenchError(f"{existing} cannot be written to. Fix its permissions, or name another folder.")
    free_gb = shutil.disk_usage(existing).free / GIGABYTE
    if free_gb < NEEDED_DISK_GB:
        raise CveBenchError(
            f"Only {free_gb:.1f} GB is free for {folder}. Free {NEEDED_DISK_GB} GB, or name another."
        )
    return f"{free_gb:.0f} GB is free for {folder}."


def check_keys(config: Config) -> str:
    ready = [name for name in config.provider_names if has_key(name, config)]
    if problems := [problem for name in ready if (problem := find_provider(name, config).setup_problem())]:
        raise CveBenchError(" ".join(problems))
    if not ready:
        raise CveBenchError("No key is set. Put one in .env (see .env.example); the controls need none.")
    return f"Set for {', '.join(ready)}. A run tries each before it spends."


def check_browser() -> str:
    return f"{find_browser().executable} will draw the charts."


def check_cache(cache_dir: Path) -> str:
    if damaged := damaged_folders(cache_dir):
        raise CveBenchError(
            f"{len(damaged)} cached folder(s) have changed since they were made, such as {damaged[0]}. "
            "The next run that needs one makes it again; `cve-bench clean --help` says how to remove them now."
        )
    sizes = [f"{part.name} {size_bytes(part) / GIGABYTE:.2f} GB" for part in our_parts(cache_dir)]
    return f"{check_disk(cache_dir)} It holds {', '.join(sizes) or 'nothing yet'}."
