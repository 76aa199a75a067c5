"""Other people's programs: run without our keys, and ended together with all that they start."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cvebench.errors import CutOff

_PASSED_ON = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "SSH_AUTH_SOCK")
_PASSED_ON_PREFIXES = ("LC_", "XDG_", "DOCKER_HOST", "DOCKER_CON", "DOCKER_TLS", "DOCKER_CERT", "SSL_CERT_")
_PASSED_ON_SUFFIXES = ("_PROXY", "_proxy", "_CA_BUNDLE", "_CAINFO")
_POLL_S = 0.1
_TAIL_BYTES = 3000


@dataclass(frozen=True)
class ProcessResult:
    exit_code: int | None
    """`None` if its time ran out."""
    output: str
    """The end of it."""


def without_keys(*prefixes: str) -> dict[str, str]:
    """The variables that a program needs to find Docker and the network, and those with these prefixes."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in _PASSED_ON
        or name.startswith((*_PASSED_ON_PREFIXES, *prefixes))
        or name.endswith(_PASSED_ON_SUFFIXES)
    }


def run_process(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str],
    stop: threading.Event,
    timeout_s: float,
) -> ProcessResult:
    """Its standard input stays open while we live, so that it can tell when we die."""
    deadline = time.monotonic() + timeout_s
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):
        try:
            while (exit_code := process.poll()) is None and time.monotonic() < deadline:
                if stop.wait(_POLL_S):
                    raise CutOff("The run was stopped.")
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return ProcessResult(exit_code, output.read().decode(errors="replace").strip())
