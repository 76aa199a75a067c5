"""The host's end of the pipe. All that comes out of a sandbox is untrusted: it is bounded and checked here."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import cast

from pydantic import TypeAdapter, ValidationError

from cvebench.errors import CutOff, InfraError
from cvebench.sandbox.interface import Backend, Image, Pipe, SandboxLimits
from harness.limits import MEGABYTE, MESSAGE_BYTES
from harness.protocol import Expected, Finished, Message, Ready, RunCommand, encode

STEP_TIMEOUT_S = 300
"""For the harness's own work, which takes seconds even on a machine that is overloaded."""
_POLL_S = 0.2
_GLANCE_S = 1e-6


class SandboxEnded(InfraError):
    """A sandbox that had started can no longer be used."""


class SandboxLost(SandboxEnded):
    """The sandbox died, went silent or broke the protocol, and nothing outside it explains why.

    That is an outage unless a candidate could have caused it. Callers who know that one could must catch it.
    """


class ProtocolError(SandboxLost):
    def __init__(self) -> None:
        super().__init__("The sandbox sent a message that the protocol does not allow.")


@cache
def _reader(kind: type) -> TypeAdapter[Message]:
    return TypeAdapter(kind)


class Session:
    def __init__(self, pipe: Pipe, limits: SandboxLimits, stop: threading.Event) -> None:
        self.limits = limits
        self._pipe = pipe
        self._stop = stop
        self._buffer = bytearray()

    def send(self, message: Message) -> None:
        try:
            self._pipe.write(encode(message), STEP_TIMEOUT_S)
        except OSError as error:
            raise self._lost("stopped reading") from error

    def receive(self, expected: type[Expected], *, runs_tests: bool = False) -> Expected:
        return cast(Expected, self.receive_any(expected, runs_tests=runs_tests))

    def receive_any(self, *allowed: type[Message], runs_tests: bool = False, extra_s: float = 0) -> Message:
        line = self._read_line(STEP_TIMEOUT_S + extra_s + (self.limits.test_timeout_s if runs_tests else 0))
        name, _, content = line.partition(b" ")
        for kind in allowed:
            if name == kind.__name__.encode():
                with suppress(ValidationError):
                    return _reader(cast(type, kind)).validate_json(content)
        raise ProtocolError

    def await_ready(self) -> None:
        self.receive(Ready)

    def check_alive(self, wait_s: float = _GLANCE_S) -> None:
        """Take in what has arrived, and raise an error if the sandbox is gone."""
        chunk = self._pipe.read(wait_s)
        if chunk == b"":
            raise self._lost("ended")
        self._buffer += chunk or b""

    def run_command(self, *command: str) -> Finished:
        """In a session of the mode `command`."""
        self.send(RunCommand(list(command), self.limits.allowance))
        return self.receive(Finished, runs_tests=True)

    def _read_line(self, timeout_s: float) -> bytes:
        deadline = time.monotonic() + timeout_s
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if self._stop.is_set():
                raise CutOff("The run was stopped.")
            if searched > MESSAGE_BYTES:
                raise SandboxLost(f"The sandbox sent a message of over {MESSAGE_BYTES // MEGABYTE} MB.")
            if time.monotonic() > deadline:
                raise self._lost(f"did not answer in {timeout_s:g} s")
            self.check_alive(_POLL_S)
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line

    def _lost(self, what: str) -> Exception:
        # A signal sent to a whole service reaches the sandbox and the run at about the same time.
        if self._stop.wait(_POLL_S):
            return CutOff("The run was stopped.")
        if evidence := self._pipe.outage():
            return SandboxEnded(f"The sandbox {what}: {evidence}")
        return SandboxLost(f"The sandbox {what}. {self._pipe.errors()}".strip())


@contextmanager
def open_session(
    backend: Backend, image: Image, mode: str, limits: SandboxLimits, stop: threading.Event
) -> Iterator[Session]:
    with closing(backend.start(image, mode, limits)) as pipe:
        session = Session(pipe, limits, stop)
        session.await_ready()
        yield session
