"""The harness's end of the pipe to the host."""

import ctypes
import os
import select
import signal
import sys
import threading

from harness.protocol import Expected, Message, decode, encode

_PR_SET_DUMPABLE = 4


def secure_pipe() -> None:
    """Keep the code under test off the pipe, and end the sandbox as soon as the host is gone."""
    # Otherwise any process of the same user could open our end through /proc.
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        raise OSError("prctl(PR_SET_DUMPABLE) failed")
    # Process 1 gets only the signals that it handles, and Python handles this one.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_exit_on_hangup, daemon=True).start()


def _exit_on_hangup() -> None:
    watcher = select.poll()
    watcher.register(sys.stdin.fileno(), select.POLLHUP | select.POLLRDHUP)
    watcher.poll()
    os._exit(0)


def send(message: Message) -> None:
    sys.stdout.buffer.write(encode(message, to_host=True))
    sys.stdout.buffer.flush()


def receive(expected: type[Expected]) -> Expected:
    if not (line := sys.stdin.buffer.readline()):
        raise EOFError("The host has hung up.")
    return decode(line, expected)
