"""Run untrusted code within its limits, and leave none of its processes behind."""

import contextlib
import os
import select
import signal
import stat
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from harness.layout import PROCESS_ENVIRONMENT
from harness.limits import MEGABYTE, REPORT_BYTES
from harness.protocol import Allowance, Breach, Finished

SOLE_USER_VARIABLE = "CVE_BENCH_SOLE_USER"
_KEPT_OUTPUT_BYTES = 64 * 1024
_WATCH_INTERVAL_S = 0.2
# The kernel should kill the tests before the harness, which has yet to report why they died.
_CONFINE = 'echo 1000 2>/dev/null >/proc/self/oom_score_adj; ulimit -c 0 -d "$0"; exec "$@"'


class _BoundedOutput:
    """The start and the end of a stream of any length."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._descriptor = stream.fileno()
        self._head = self._tail = b""
        self._total = 0

    def read(self, wait_s: float) -> bool:
        """False once every writer is gone."""
        if not select.select([self._descriptor], [], [], wait_s)[0]:
            return True
        chunk = os.read(self._descriptor, MEGABYTE)
        self._total += len(chunk)
        room = _KEPT_OUTPUT_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-_KEPT_OUTPUT_BYTES:]
        return bool(chunk)

    def text(self) -> str:
        lost = self._total - len(self._head) - len(self._tail)
        notice = f"\n[... {lost} bytes cut ...]\n".encode() if lost else b""
        return (self._head + notice + self._tail).decode(errors="replace")


def run_untrusted(
    command: Sequence[str],
    folder: Path,
    allowance: Allowance,
    environment: Mapping[str, str] | None = None,
    own_clock: Callable[[], float] | None = None,
) -> Finished:
    """A command with its `own_clock` is an agent, which outlives its own commands' orphans and use of memory."""
    if not _may_kill_all_others():
        raise RuntimeError("Untrusted code runs only in a sandbox, where the harness is process 1.")
    with subprocess.Popen(
        ["bash", "-c", _CONFINE, str(allowance.memory_mb * 1024), *command],
        cwd=folder,
        env={**PROCESS_ENVIRONMENT, **(environment or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdout is not None
        output = _BoundedOutput(process.stdout)
        try:
            breach = _watch(process, output, allowance, own_clock)
        finally:
            kill_all_others()
        exit_code = process.wait()
        _reap_orphans()
        while output.read(_WATCH_INTERVAL_S):
            pass
    if breach is None and exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        breach = "memory"
    return Finished(exit_code, output.text(), breach)


def _watch(
    process: subprocess.Popen[bytes],
    output: _BoundedOutput,
    allowance: Allowance,
    own_clock: Callable[[], float] | None,
) -> Breach | None:
    clock = own_clock or time.monotonic
    started, checked = clock(), time.monotonic()
    while process.poll() is None:
        if not output.read(_WATCH_INTERVAL_S):
            time.sleep(0.002)
        if (now := time.monotonic()) - checked >= _WATCH_INTERVAL_S:
            checked = now
            if own_clock:
                _reap_ended_orphans(process.pid)
            if clock() - started > allowance.timeout_s:
                return "timeout"
            if sum((used := _private_memory_bytes()).values()) > allowance.memory_mb * MEGABYTE:
                if not own_clock:
                    return "memory"
                # As the kernel does at a container's limit.
                with contextlib.suppress(ProcessLookupError):
                    os.kill(max(used, key=lambda pid: 0 if pid == 1 else used[pid]), signal.SIGKILL)
    return None


def _private_memory_bytes() -> dict[int, int]:
    """By process. bubblewrap cannot limit their sum."""
    used = {}
    for process in Path("/proc").iterdir():
        if process.name.isdigit():
            with contextlib.suppress(OSError, ValueError):
                _, resident, shared, *_ = map(int, (process / "statm").read_bytes().split())
                used[int(process.name)] = (resident - shared) * os.sysconf("SC_PAGE_SIZE")
    return used


def _may_kill_all_others() -> bool:
    """As a sandbox's process 1, or as the user that `harness.standalone` has set apart for this process."""
    uid = os.getuid()
    return os.getpid() == 1 or (uid != 0 and os.environ.get(SOLE_USER_VARIABLE) == str(uid))


def kill_all_others() -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)


def _reap_ended_orphans(child: int) -> None:
    """Until then, each counts towards the limit on processes."""
    while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and ended.si_pid != child:
        os.waitpid(ended.si_pid, 0)


def _reap_orphans() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def read_report(path: Path) -> bytes:
    """A file that untrusted code could have swapped for a pipe, a link or something huge. Empty if so."""
    try:
        status = path.lstat()
        return path.read_bytes() if stat.S_ISREG(status.st_mode) and status.st_size <= REPORT_BYTES else b""
    except OSError:
        return b""
