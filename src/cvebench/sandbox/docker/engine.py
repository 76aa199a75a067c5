"""Reaching the Docker engine."""

import os
import shutil
import threading
from functools import cache
from typing import Any

import docker
from docker.context import ContextAPI
from docker.credentials.errors import StoreError
from docker.errors import DockerException
from docker.utils import kwargs_from_env
from paramiko import SSHException

from cvebench.errors import InfraError, UsageError

ENGINE_ERRORS = (DockerException, StoreError, OSError, SSHException, EOFError)
OWNER_LABEL = "cve-bench.owner"
_CALL_TIMEOUT_S = 300
_GREETING_TIMEOUT_S = 10
_HANDSHAKES = threading.Semaphore(5)
"""An SSH server drops callers once ten are logging in."""


def connect() -> docker.APIClient:
    """A client of the caller's own: one that is shared between threads breaks."""
    try:
        version = _api_version(os.environ.get("DOCKER_HOST"), os.environ.get("DOCKER_CONTEXT"))
        with _HANDSHAKES:
            api = docker.APIClient(version=version, timeout=_CALL_TIMEOUT_S, **_address())
        _forget_missing_helpers(api)
        return api
    except ENGINE_ERRORS as error:
        cause = f" ({error})" if isinstance(error, SSHException) else ""
        raise InfraError(
            f"No Docker engine answers at {_address().get('base_url', 'the default socket')}{cause}. "
            "Start one, set DOCKER_HOST, or pass --sandbox bubblewrap."
        ) from error


def engine_answers() -> bool:
    try:
        with connect() as api:
            return bool(api.ping())
    except (InfraError, *ENGINE_ERRORS):
        return False


def why_unusable() -> str | None:
    """None if an engine answers that can run our sandboxes."""
    try:
        with connect() as api:
            parts = api.version().get("Components") or []
    except InfraError as error:
        return str(error)
    except ENGINE_ERRORS as error:
        return f"The Docker engine failed: {error}. Restart it, or pass --sandbox."
    if any("podman" in part["Name"].lower() for part in parts):
        return "The engine is Podman, which refuses the options of our scratch mounts. Pass --sandbox bubblewrap."
    return None


def _forget_missing_helpers(api: docker.APIClient) -> None:
    """A config that Docker Desktop left behind names a credential helper, and the SDK fails without it."""
    config = api._auth_configs  # type: ignore[attr-defined]
    if config.creds_store and not shutil.which(f"docker-credential-{config.creds_store}"):
        del config["credsStore"]
    helpers = config.cred_helpers.items()
    config["credHelpers"] = {
        host: name for host, name in helpers if shutil.which(f"docker-credential-{name}")
    }
    if config.is_empty:
        config.add_auth("localhost", {})  # Or the SDK would read the file again.


@cache
def _api_version(_docker_host: str | None, _docker_context: str | None) -> str:
    with docker.APIClient(version="auto", timeout=_GREETING_TIMEOUT_S, **_address()) as api:
        return str(api.api_version)


def _address() -> dict[str, Any]:
    if address := dict(kwargs_from_env()):
        return address
    # Docker Desktop and Colima announce their socket through a context.
    name = os.environ.get("DOCKER_CONTEXT")
    context = ContextAPI.get_context(name) if name else ContextAPI.get_current_context()
    if name and context is None:
        raise UsageError(f"DOCKER_CONTEXT names '{name}', which does not exist. See `docker context ls`.")
    return (
        {"base_url": context.Host, "tls": context.TLSConfig} if context and context.Name != "default" else {}
    )
