"""The parts of this machine that a sandbox sees: an interpreter, programs and libraries, and no package."""

import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path

from cvebench.sandbox.bubblewrap.interpreter import Interpreter
from harness import layout

_SYSTEM = Path("/usr")
_LOCAL = Path("/usr/local")
_SUPPORT = (
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/protocols", "/etc/services"),
    *("/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/ca-trust"),
)
_RUNTIME = (
    *("/usr/bin", "/usr/lib/git-core", "/usr/libexec/git-core", "/usr/share/git-core", "/usr/lib/locale"),
    *("/usr/lib/ssl", "/usr/share/ca-certificates", "/usr/share/zoneinfo"),
    # Since Ubuntu 25.10, cp and its like are links into these.
    *("/usr/lib/cargo/bin", "/usr/libexec/coreutils"),
)
_PACKAGE_FOLDERS = ("python*/site-packages", "python*/dist-packages", "python*/test", "node_modules")


def system_mounts(interpreter: Interpreter, reach: Callable[[Path], Path], *, for_build: bool) -> list[str]:
    """bubblewrap's arguments. `reach` gives the path by which the sandbox's user can get at a host path."""
    arguments: list[str] = []
    if for_build:
        arguments += ["--ro-bind", "/usr", "/usr", "--tmpfs", str(_LOCAL)]
    else:
        arguments += _bind_if_present(*_RUNTIME)
        for folder in _library_folders(interpreter):
            arguments += ["--ro-bind", str(folder), str(folder), *_hide_packages(folder, folder)]
    for name in ("bin", "sbin", "lib", "lib64"):
        top = Path("/", name)
        arguments += (
            ["--symlink", str(top.readlink()), str(top)] if top.is_symlink() else _bind_if_present(top)
        )
    arguments += _bind_if_present(*_SUPPORT)
    if interpreter.prefix == _SYSTEM:
        return [*arguments, "--symlink", str(interpreter.executable), str(layout.PYTHON)]
    return arguments + _private_interpreter(interpreter, reach, for_build=for_build)


def _library_folders(interpreter: Interpreter) -> list[Path]:
    multiarch = _SYSTEM / "lib" / (sysconfig.get_config_var("MULTIARCH") or "none")
    folders = [multiarch if multiarch.is_dir() else _SYSTEM / "lib", _SYSTEM / "lib64"]
    if multiarch.is_dir():
        folders += _SYSTEM.glob("lib/ld-linux*")
    if interpreter.prefix == _SYSTEM:
        folders += _SYSTEM.glob(f"lib/{interpreter.executable.name}")
    return [folder for folder in folders if folder.exists()]


def _private_interpreter(
    interpreter: Interpreter, reach: Callable[[Path], Path], *, for_build: bool
) -> list[str]:
    """It appears where the images have theirs, so that no traceback shows a path of this machine."""
    prefix, executable = interpreter.prefix, _LOCAL / "bin" / interpreter.executable.name
    arguments = ["--ro-bind", str(reach(interpreter.executable)), str(executable)]
    arguments += ["--symlink", str(executable), str(layout.PYTHON)]
    for name in ("lib", "lib64", "include") if for_build else ("lib", "lib64"):
        if (prefix / name).is_dir():
            arguments += ["--ro-bind", str(reach(prefix / name)), str(_LOCAL / name)]
            arguments += [] if for_build else _hide_packages(prefix / name, _LOCAL / name)
    # The interpreter finds its shared libraries by the path that it was built for.
    if not prefix.is_relative_to(_SYSTEM) or (prefix != _LOCAL and not for_build):
        arguments += ["--symlink", str(_LOCAL), str(prefix)]
    return arguments


def _hide_packages(folder: Path, seen_as: Path) -> Iterator[str]:
    """Any of them could hold a fixed copy of a task's project."""
    patterns = (*_PACKAGE_FOLDERS, "python*/ensurepip", "site-packages", "ensurepip", "test")
    for hidden in {path.resolve() for pattern in patterns for path in folder.glob(pattern) if path.is_dir()}:
        if hidden.is_relative_to(folder.resolve()):
            target = str(seen_as / hidden.relative_to(folder.resolve()))
            yield from ("--tmpfs", target, "--remount-ro", target)


def _bind_if_present(*paths: str | Path) -> list[str]:
    return [part for path in paths for part in ("--ro-bind-try", str(path), str(path))]
