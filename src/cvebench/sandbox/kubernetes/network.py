"""Proof that the cluster enforces our NetworkPolicy. Many accept one and ignore it."""

import secrets
from collections.abc import Callable
from contextlib import closing

from cvebench.errors import CveBenchError, InfraError
from cvebench.sandbox.kubernetes.manifest import Role
from cvebench.sandbox.kubernetes.pipe import PodPipe
from cvebench.sandbox.session import Session
from harness import layout
from harness.protocol import Allowance, RunCommand

_PORT = "8731"
_WITNESS_TRIES = 15
_SANDBOX_TRIES = 2
_LISTEN = """
import contextlib, socket, sys
address, port, word = sys.argv[1:]
server = socket.create_server((address, int(port)), family=socket.getaddrinfo(address, 0)[0][0])
while True:
    with contextlib.suppress(OSError), server.accept()[0] as caller:
        caller.sendall(word.encode())
"""
_CALL = """
import socket, sys, time
address, port, tries = sys.argv[1:]
for _ in range(int(tries)):
    try:
        print(socket.create_connection((address, int(port)), timeout=1.5).recv(100).decode())
        break
    except OSError:
        time.sleep(0.5)
else:
    print("unreachable")
"""
_WAY_OUT = "or pass --allow-open-network, which the results then record."


def prove_closed(open_pod: Callable[[Role], tuple[PodPipe, Session]], namespace: str) -> None:
    """A sandbox must fail to reach our listener, and a witness must succeed, or that failure shows nothing."""
    word = secrets.token_hex(8)
    listener, listening = open_pod("listener")

    def is_reached_by(role: Role, tries: int) -> bool:
        pipe, session = open_pod(role)
        with closing(pipe):
            said = session.run_command(str(layout.PYTHON), "-c", _CALL, listener.address, _PORT, str(tries))
        if said.exit_code != 0:
            raise InfraError(f"The network check could not run in its pod: {said.output}")
        return word in said.output

    with closing(listener):
        command = [str(layout.PYTHON), "-c", _LISTEN, listener.address, _PORT, word]
        listening.send(RunCommand(command, Allowance(timeout_s=3600, memory_mb=256)))
        if not is_reached_by("witness", _WITNESS_TRIES):
            raise CveBenchError(
                f"No pod in {namespace} can reach the run's own listener, so nothing shows that a sandbox's network "
                f"is closed. Apply all of deploy/kubernetes/network-policy.yaml there, {_WAY_OUT}"
            )
        if is_reached_by("sandbox", _SANDBOX_TRIES):
            raise CveBenchError(
                f"A sandbox in {namespace} reached the run's own listener, so a model could fetch the fix. Apply "
                f"deploy/kubernetes/network-policy.yaml on a cluster that enforces it, {_WAY_OUT}"
            )
        listening.check_alive()
