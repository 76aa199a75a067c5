"""From `--sandbox` to a back end."""

import logging
from importlib.util import find_spec

from cvebench.errors import CveBenchError, UsageError
from cvebench.resources import install_hint
from cvebench.sandbox.interface import Backend
from cvebench.sandbox.options import BackendOptions

log = logging.getLogger(__name__)

SANDBOXES = ("docker", "bubblewrap", "kubernetes")


def local_sandboxes() -> list[str]:
    """Those that this machine may have, the preferred one first."""
    from cvebench.sandbox.docker.engine import engine_answers, why_unusable

    if not engine_answers():
        return ["bubblewrap"]
    if problem := why_unusable():
        log.info("%s", problem)
    return ["bubblewrap"] if problem else ["docker", "bubblewrap"]


def choose_backend(name: str, options: BackendOptions) -> Backend:
    """Nothing is started or checked yet, beyond asking for an engine under `auto`."""
    if name == "auto":
        name = local_sandboxes()[0]
        log.info("Sandbox: %s (%s Docker engine answers).", name, "a" if name == "docker" else "no")
    if name == "docker":
        from cvebench.sandbox.docker.backend import DockerBackend

        return DockerBackend(options.cache_dir, options.base_image, options.skip_base)
    if name == "bubblewrap":
        from cvebench.sandbox.bubblewrap.backend import BubblewrapBackend

        return BubblewrapBackend(options.cache_dir)
    if name == "kubernetes":
        if find_spec("kubernetes") is None:
            raise CveBenchError(f"--sandbox kubernetes needs an extra. Run: {install_hint('kubernetes')}")
        from cvebench.sandbox.kubernetes.backend import KubernetesBackend

        return KubernetesBackend(options)
    raise UsageError(f"Unknown sandbox '{name}'. Pass --sandbox with one of: auto, {', '.join(SANDBOXES)}.")
