"""An installed agent as a volume, so that one copy serves every task's containers, on a remote engine too."""

import contextlib
from pathlib import Path

from filelock import FileLock

from cvebench.cache import cache_part
from cvebench.errors import InfraError
from cvebench.sandbox.docker.engine import ENGINE_ERRORS, OWNER_LABEL, connect
from cvebench.sandbox.interface import BUILD_TIMEOUT_S
from cvebench.sandbox.owners import this_owner
from harness import layout

_IMAGE_LABEL = "cve-bench.agent-image"
# The mark comes last, so a copy that was cut short is made again.
_FILL = f"test -e /volume/.whole || {{ cp -aT {layout.PRISTINE} /volume && sync -f /volume && touch /volume/.whole; }}"


def volume_name(image_id: str) -> str:
    return f"cve-bench-agent-{image_id.removeprefix('sha256:')[:16]}"


def fill_volume(image_id: str, cache_dir: Path) -> None:
    name = volume_name(image_id)
    try:
        with FileLock(cache_part(cache_dir, "locks") / name), connect() as api:
            api.create_volume(name, labels={_IMAGE_LABEL: image_id})
            container = api.create_container(
                image_id,
                entrypoint=["sh", "-c", _FILL],
                labels={OWNER_LABEL: this_owner()},
                host_config=api.create_host_config(binds=[f"{name}:/volume"], network_mode="none"),
            )
            try:
                api.start(container)
                if api.wait(container, timeout=BUILD_TIMEOUT_S)["StatusCode"]:
                    said = api.logs(container, tail=3).decode(errors="replace")
                    raise InfraError(
                        f"The agent could not be copied to a volume. Check the engine's disk. {said}"
                    )
            finally:
                api.remove_container(container, force=True)
    except ENGINE_ERRORS as error:
        raise InfraError(f"Docker could not make the agent's volume: {error}") from error


def remove_volumes() -> list[str]:
    """Those whose image is gone."""
    removed = []
    with connect() as api:
        images = set(api.images(quiet=True))
        for volume in api.volumes(filters={"label": _IMAGE_LABEL})["Volumes"] or ():
            if volume["Labels"][_IMAGE_LABEL] not in images:
                with contextlib.suppress(*ENGINE_ERRORS):
                    api.remove_volume(volume["Name"])
                    removed.append(f"volume {volume['Name']}")
    return removed
