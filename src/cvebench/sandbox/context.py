"""The files that a build is given, on every back end."""

import shlex
import shutil
from functools import cache
from pathlib import Path

from cvebench.files import fingerprint
from cvebench.network import network_settings
from cvebench.resources import DOCKER_DIR, HARNESS_DIR
from cvebench.sandbox.interface import Recipe

_BUILD_SCRIPTS = ("setup-task.sh", "seal.py")
_CA_VARIABLES = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")


@cache
def scripts_fingerprint(*dockerfiles: str) -> str:
    return fingerprint(*((DOCKER_DIR / name).read_bytes() for name in (*_BUILD_SCRIPTS, *dockerfiles)))


@cache
def harness_files() -> dict[str, bytes]:
    """Read once, so that what a run fingerprints is what it copies."""
    files = sorted(HARNESS_DIR.rglob("*.py"))
    return {file.relative_to(HARNESS_DIR.parent).as_posix(): file.read_bytes() for file in files}


@cache
def harness_fingerprint() -> str:
    return fingerprint(harness_files())


def write_harness(folder: Path) -> None:
    for name, content in harness_files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


def write_task_context(recipe: Recipe, folder: Path) -> None:
    recipe.write_context(folder)
    write_network_settings(folder)
    for name in _BUILD_SCRIPTS:
        shutil.copyfile(DOCKER_DIR / name, folder / name)
    shutil.copyfile(DOCKER_DIR / recipe.script, folder / _BUILD_SCRIPTS[0])


def write_network_settings(folder: Path) -> None:
    """As files under /build, which no finished image keeps. Build arguments would stay in its history."""
    settings = network_settings()
    variables = settings.proxies | settings.pip | settings.uv
    (folder / "network").mkdir()
    if settings.ca_bundle:
        shutil.copyfile(settings.ca_bundle, folder / "network/ca.pem")
        variables |= dict.fromkeys(_CA_VARIABLES, "/build/network/ca.pem")
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    (folder / "network/settings.sh").write_text(exports, encoding="utf-8")
