"""One container, and the pipe to the harness in it."""

import contextlib
import socket
import struct
import threading
from typing import Any

from docker.types import LogConfig

from cvebench.errors import InfraError
from cvebench.sandbox.docker.engine import ENGINE_ERRORS, OWNER_LABEL, connect
from cvebench.sandbox.docker.outage import find_outage
from cvebench.sandbox.docker.volumes import volume_name
from cvebench.sandbox.interface import KEPT_ERROR_BYTES, SANDBOX_UID, Image, SandboxLimits, harness_command
from cvebench.sandbox.owners import this_owner
from harness import layout

_FRAME_HEADER = struct.Struct(">BxxxL")
_STDOUT = 1


def scratch_mounts(limits: SandboxLimits) -> dict[str, str]:
    options = f"size={limits.disk_mb}m,nr_inodes=200k,exec,mode=755,uid={SANDBOX_UID},gid={SANDBOX_UID}"
    return {str(layout.REPO): options, str(layout.SCRATCH): options}


class ContainerPipe:
    def __init__(self, image: Image, mode: str, limits: SandboxLimits) -> None:
        self._api = connect()
        self._container: str | None = None
        self._attachment: Any = None
        self._frames = bytearray()
        self._errors = b""
        self._is_cut = False
        try:
            self._container = self._create(image, mode, limits)
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            self._attachment = self._api.attach_socket(self._container, params=streams)
            self._api.start(self._container)
        except ENGINE_ERRORS as error:
            self.close()
            raise InfraError(f"Docker could not start a sandbox: {error}") from error

    @property
    def _socket(self) -> socket.socket:
        """The SDK wraps the socket for some kinds of connection and not for others."""
        unwrapped: socket.socket = getattr(self._attachment, "_sock", self._attachment)
        return unwrapped

    def _create(self, image: Image, mode: str, limits: SandboxLimits) -> str:
        host_config = self._api.create_host_config(
            network_mode="none",
            read_only=True,
            tmpfs=scratch_mounts(limits),
            binds=[f"{volume_name(image.agent)}:{layout.AGENT}:ro"] if image.agent else None,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=f"{limits.memory_mb}m",
            memswap_limit=f"{limits.memory_mb}m",
            pids_limit=limits.processes,
            init=False,
            auto_remove=True,
            # Any other driver would copy the whole pipe to the host's disk.
            log_config=LogConfig(type="none"),
        )
        # Not detached, so the engine closes the harness's input when this process dies, however it does.
        container = self._api.create_container(
            image.id,
            entrypoint=harness_command(mode),
            working_dir=str(layout.HOME),
            user=f"{SANDBOX_UID}:{SANDBOX_UID}",
            hostname="localhost",
            stdin_open=True,
            detach=False,
            use_config_proxy=False,
            labels={OWNER_LABEL: this_owner()},
            host_config=host_config,
        )
        return str(container["Id"])

    def write(self, data: bytes, timeout_s: float) -> None:
        try:
            self._socket.settimeout(timeout_s)
            self._socket.sendall(data)
        except OSError as error:
            self._is_cut = not isinstance(error, TimeoutError)
            raise

    def read(self, timeout_s: float) -> bytes | None:
        try:
            self._socket.settimeout(timeout_s)
            chunk = self._socket.recv(1 << 18)
        except TimeoutError:
            return None
        except OSError:
            chunk = b""
        self._is_cut = not chunk
        self._frames += chunk
        return (self._take_output() or None) if chunk else b""

    def _take_output(self) -> bytes:
        output = b""
        while len(self._frames) >= _FRAME_HEADER.size:
            stream, length = _FRAME_HEADER.unpack_from(self._frames)
            end = _FRAME_HEADER.size + length
            if len(self._frames) < end:
                break
            payload = bytes(self._frames[_FRAME_HEADER.size : end])
            del self._frames[:end]
            if stream == _STDOUT:
                output += payload
            else:
                self._errors = (self._errors + payload)[-KEPT_ERROR_BYTES:]
        return output

    def errors(self) -> str:
        return self._errors.decode(errors="replace")

    def outage(self) -> str | None:
        return find_outage(self._container or "", is_cut=self._is_cut)

    def close(self) -> None:
        if self._attachment is not None:
            with contextlib.suppress(*ENGINE_ERRORS):
                self._socket.shutdown(socket.SHUT_WR)
        # The attempt need not wait for the engine. The process does, before it exits.
        threading.Thread(target=self._remove, daemon=False).start()

    def _remove(self) -> None:
        with self._api, contextlib.ExitStack() as after:
            if self._attachment is not None:
                after.callback(self._socket.close)
                after.callback(self._attachment.close)
            if self._container is not None:
                with contextlib.suppress(*ENGINE_ERRORS):
                    self._api.remove_container(self._container, force=True)
                with contextlib.suppress(*ENGINE_ERRORS):
                    self._api.wait(self._container, timeout=30, condition="removed")
