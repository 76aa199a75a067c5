"""Pin a task's environment as it could have been installed on the day of its release."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from cvebench.errors import CveBenchError, UsageError
from cvebench.network import network_settings
from cvebench.tasks.authoring.project import Project
from cvebench.tasks.index import find_release
from cvebench.tasks.source import Source

log = logging.getLogger(__name__)

_HARNESS_NEEDS = ("pytest", "pytest-timeout", "pytest-json-report==1.5.0")
# The images have 3.12, and bubblewrap takes the machine's.
_PYTHONS = ("3.11", "3.12", "3.13", "3.14")
_LINUX = {
    "sys_platform": "linux",
    "platform_system": "Linux",
    "os_name": "posix",
    "implementation_name": "cpython",
}
# The first day on which pytest ran cleanly on Python 3.12.
_EARLIEST = date(2023, 10, 2)
_TIMEOUT_S = 600


@dataclass(frozen=True)
class LockOptions:
    test_needs: Sequence[str] | None = None
    """In place of those that the project declares."""
    as_of: date | None = None
    newest: bool = False


class LockError(CveBenchError):
    def __init__(self, reason: str, needs: Sequence[str]) -> None:
        super().__init__(reason)
        self.needs = needs


def locked_requirements(source: Source, options: LockOptions, keep: Sequence[str] = ()) -> str:
    """The text of requirements.txt. `keep` names packages to pin beside what the project needs."""
    project = Project(source.vulnerable)
    tests = project.test_needs() if options.test_needs is None else options.test_needs
    declared = [*_HARNESS_NEEDS, *project.build_needs(), *project.runtime_needs(), *tests, *keep]
    try:
        needs = list(dict.fromkeys(map(str, project.with_own_extras(map(Requirement, declared)))))
    except InvalidRequirement as error:
        raise UsageError(f"Not a requirement such as name==1.0: {error}") from error
    day = None if options.newest else options.as_of or _release_day(source)
    pins = [pin for pin in _resolve(project, needs, day) if _is_for_a_sandbox(Requirement(pin))]
    return "\n".join([*([f"# As of {day}."] if day else []), *pins]) + "\n"


def _release_day(source: Source) -> date | None:
    if release := source.meta.release:
        day = find_release(release.package, release.vulnerable.version).day
    else:
        seconds = source.mirror.run("log", "-1", "--format=%ct", source.mirror.resolve(source.vulnerable_sha))
        day = datetime.fromtimestamp(int(seconds), UTC).date()
    if day is None:
        log.warning("The package index does not date its files, so the newest versions are pinned.")
    return day and max(day, _EARLIEST)


def _resolve(project: Project, needs: Sequence[str], day: date | None) -> list[str]:
    python = "3.11" if SpecifierSet(project.requires_python).contains("3.11.99") else "3.12"
    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-config", "--no-header", "--no-annotate"]
    # Wheels only: to read a source release's needs, its code would have to run.
    command += ["--universal", f"--python-version={python}", "--only-binary=:all:", "--output-file=pins.txt"]
    # A copy of the project would shadow the tree.
    command += [f"--no-emit-package={project.name}"] if project.name else []
    command += [f"--exclude-newer={day + timedelta(days=1)}T00:00:00Z"] if day else []
    with tempfile.TemporaryDirectory() as scratch:
        # uv prefers the versions that it finds in its output file.
        pins = Path(scratch, "pins.txt")
        pins.write_text("\n".join(project.locked_versions()), encoding="utf-8")
        try:
            uv = subprocess.run(
                command,
                input="\n".join(needs),
                cwd=scratch,
                env=_uv_environment(),
                capture_output=True,
                encoding="utf-8",
                timeout=_TIMEOUT_S,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise LockError(f"uv took over {_TIMEOUT_S} s. Check the network.", needs) from error
        if uv.returncode != 0:
            raise LockError(
                f"The dependencies cannot be resolved{f' as of {day}' if day else ''}. Try --test-deps, --as-of or "
                f"--newest. uv said: {' '.join(uv.stderr.split())[:600]}",
                needs,
            )
        return pins.read_text(encoding="utf-8").splitlines()


def _uv_environment() -> dict[str, str]:
    settings = network_settings()
    bundle = {"SSL_CERT_FILE": str(settings.ca_bundle)} if settings.ca_bundle else {}
    return os.environ | settings.uv | bundle | {"UV_PYTHON_DOWNLOADS": "never", "UV_PYTHON": sys.executable}


def _is_for_a_sandbox(pin: Requirement) -> bool:
    sandboxes = (
        _LINUX
        | {"python_version": python, "python_full_version": f"{python}.{patch}", "platform_machine": machine}
        for python in _PYTHONS
        for patch in (0, 99)
        for machine in ("x86_64", "aarch64")
    )
    return pin.marker is None or any(map(pin.marker.evaluate, sandboxes))
