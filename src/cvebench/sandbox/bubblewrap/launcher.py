"""The command lines that start bubblewrap."""

import os
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

from cvebench.sandbox.bubblewrap.host import system_mounts
from cvebench.sandbox.bubblewrap.interpreter import Interpreter
from cvebench.sandbox.interface import SANDBOX_UID, SandboxLimits, harness_command
from harness import layout
from harness.limits import MEGABYTE

NOBODY = 65534
_SHARED_MEMORY_MB = 64
_STAGE = Path("/run/cve-bench")
# Started by root, bubblewrap's user is still root underneath. So root becomes `nobody` first, after
# mounting the two folders that `nobody` needs, and may have no path to, in a mount table of its own.
_AS_NOBODY = (
    f'mount --bind "$0" {_STAGE}/store && mount --bind "$1" {_STAGE}/python && shift && '
    f'exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups "$@"'
)
ETC_FILES = {
    "passwd": f"root:x:0:0::/tmp:/bin/bash\nagent:x:{SANDBOX_UID}:{SANDBOX_UID}::/tmp:/bin/bash\n",
    "group": f"root:x:0:\nagent:x:{SANDBOX_UID}:\n",
    "hosts": "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n",
}


class Launcher:
    def __init__(self, store: Path, interpreter: Interpreter) -> None:
        self._store = store
        self._interpreter = interpreter
        self._is_root = os.geteuid() == 0

    def supports(self, flag: str) -> bool:
        return flag in self._help

    def for_build(
        self, mounts: dict[Path, Path], *command: str, read_only: dict[Path, Path] | None = None
    ) -> list[str]:
        """With network, and with `mounts` (inside: on the host) writable."""
        arguments = ["--share-net", "--uid", "0", "--gid", "0", "--dev", "/dev", "--tmpfs", "/tmp"]
        arguments += system_mounts(self._interpreter, self._reach, for_build=True)
        for name in ("resolv.conf", "hosts", "nsswitch.conf", "passwd", "group"):
            arguments += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        for inside, outside in mounts.items():
            arguments += ["--bind", str(self._reach(outside)), str(inside)]
        for inside, outside in (read_only or {}).items():
            arguments += ["--ro-bind", str(self._reach(outside)), str(inside)]
        for name, value in {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": "/tmp",
            "LANG": "C.UTF-8",
        }.items():
            arguments += ["--setenv", name, value]
        return self._command([*arguments, "--new-session", "--chdir", "/", *command])

    def for_harness(
        self, environment: Path, home: Path, mode: str, limits: SandboxLimits, agent: Path | None
    ) -> list[str]:
        arguments = ["--uid", str(SANDBOX_UID), "--gid", str(SANDBOX_UID), "--hostname", "localhost"]
        arguments += ["--disable-userns"] if self.supports("--disable-userns") else []
        # The user's own shell needs its terminal.
        arguments += [] if mode == "shell" else ["--new-session", "--as-pid-1"]
        arguments += ["--dev", "/dev", *self._tmpfs("/dev/shm", _SHARED_MEMORY_MB), "--remount-ro", "/dev"]
        arguments += self._tmpfs(str(layout.REPO), limits.disk_mb) + self._tmpfs("/tmp", limits.disk_mb)
        arguments += self._runtime_mounts
        mounts = {layout.VENV: environment / "venv", layout.PRISTINE: environment / "tree"}
        mounts[layout.HOME / "harness"] = home / "harness"
        mounts |= {layout.AGENT: agent / "tree"} if agent else {}
        mounts |= {Path("/etc", name): home / name for name in ETC_FILES}
        for inside, outside in mounts.items():
            arguments += ["--ro-bind", str(self._reach(outside)), str(inside)]
        arguments += ["--remount-ro", "/", "--chdir", str(layout.HOME)]
        arguments += ["--setenv", "PATH", "/usr/bin:/bin", "--setenv", "LANG", "C.UTF-8"]
        harness = [*harness_command(mode), str(limits.processes)]
        return self._command(arguments + harness)

    def hand_over(self, folder: Path) -> None:
        """Let the sandbox's user write to a folder."""
        if self._is_root:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", folder], check=True)

    @cached_property
    def _help(self) -> str:
        return subprocess.run(["bwrap", "--help"], capture_output=True, text=True, check=False).stdout

    @cached_property
    def _runtime_mounts(self) -> list[str]:
        return system_mounts(self._interpreter, self._reach, for_build=False)

    def _tmpfs(self, path: str, size_mb: int) -> list[str]:
        return [*(["--size", str(size_mb * MEGABYTE)] if self.supports("--size") else []), "--tmpfs", path]

    def _reach(self, path: Path) -> Path:
        for name, folder in (("store", self._store), ("python", self._interpreter.prefix)):
            if self._is_root and path.is_relative_to(folder):
                return _STAGE / name / path.relative_to(folder)
        return path

    def _command(self, arguments: list[str]) -> list[str]:
        isolation = [
            "--unshare-all",
            "--unshare-user",
            "--die-with-parent",
            "--clearenv",
            "--cap-drop",
            "ALL",
        ]
        command = [shutil.which("bwrap") or "bwrap", *isolation, "--proc", "/proc", *arguments]
        if not self._is_root:
            return command
        for folder in (_STAGE, _STAGE / "store", _STAGE / "python"):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
        folders = [str(self._store), str(self._interpreter.prefix)]
        return ["unshare", "--mount", "sh", "-c", _AS_NOBODY, *folders, *command]
