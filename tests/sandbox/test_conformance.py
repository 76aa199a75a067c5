"""What every back end must do."""

import os
import socket
import subprocess
import sys
import uuid
from dataclasses import make_dataclass

import pytest

from cvebench.errors import CutOff, InfraError
from cvebench.sandbox.interface import SandboxLimits
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.sandbox.session import SandboxLost
from harness.protocol import Finished, RunCommand
from tests.conftest import require_backend
from tests.support.bench import wait_until
from tests.support.processes import processes_with


@pytest.fixture
def run(backend):
    def run_(*command, **limits):
        with Sandboxes(backend, SandboxLimits(**limits)).open(backend.build_base(), "command") as session:
            return session.run_command(*command)

    return run_


def python(code):
    return ("python", "-c", code)


def test_it_is_unprivileged_and_writable_only_where_it_should_be(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-marker")
    script = """
        (($(id -u) >= 1000)) && id -un; pwd; grep CapEff /proc/self/status; grep NoNewPrivs /proc/self/status
        for d in /repo /tmp / /opt /opt/venv /opt/pristine /opt/cve-bench/harness /usr/bin /etc /root; do
            touch $d/probe 2>/dev/null && echo "wrote $d"
        done
        env | grep -c key-marker
    """
    assert run("bash", "-c", script).output.split() == [
        *("agent", "/repo", "CapEff:", "0000000000000000", "NoNewPrivs:", "1"),
        *("wrote", "/repo", "wrote", "/tmp", "0"),
    ]


def test_it_sees_no_folder_and_no_server_of_the_host(run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        reach = f"socket.socket().connect_ex(('127.0.0.1', {port})) == 0"
        finished = run(*python(f"import os, socket; print(os.path.exists({str(tmp_path)!r}), {reach})"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert finished.output == "False False\n"


def test_ordinary_tests_find_what_they_need(run):
    code = """
import getpass, multiprocessing, socket, sqlite3, ssl, subprocess, zoneinfo
server = socket.create_server(("localhost", 0))
socket.create_connection(server.getsockname()[:2]).close()
multiprocessing.Lock(), zoneinfo.ZoneInfo("Asia/Tokyo")
subprocess.run("git init -q . && git submodule status && echo 1 | awk '{}'", shell=True, check=True)
print(getpass.getuser())
"""
    assert run(*python(code)).output == "agent\n"


def test_code_cannot_reach_the_pipe_or_signal_the_harness(run):
    script = """
        for fd in 0 1; do echo '{"type": "forged"}' > /proc/1/fd/$fd; done 2>/dev/null
        for signal in INT TERM STOP KILL; do kill -$signal 1; done; sleep 0.1
        ls /proc/1/fd 2>/dev/null | wc -l
    """
    assert run("bash", "-c", script).output == "0\n"


def test_a_time_out_kills_the_whole_tree(run):
    marker = uuid.uuid4().hex
    script = f"trap '' TERM; (setsid bash -c 'sleep 600; : {marker}' &); sleep 600"
    assert run("bash", "-c", script, test_timeout_s=0.5).breach == "timeout"
    assert processes_with(marker) == []


def test_forks_stop_at_the_limit(run):
    code = """
import os, time
for count in range(200):
    try:
        if os.fork() == 0:
            time.sleep(600)
    except OSError:
        break
print(count)
"""
    assert 10 < int(run(*python(code), processes=40).output) < 40


def test_writes_stop_at_the_limit(run):
    script = (
        "for d in /repo /tmp; do head -c 30M /dev/zero 2>/dev/null > $d/big; du -m $d/big | cut -f1; done"
    )
    assert run("bash", "-c", script, disk_mb=8).output.split() == ["8", "8"]


def test_memory_is_limited_for_all_processes_together(run):
    code = "import os, time; os.fork(); os.fork(); data = b'x' * 60_000_000; time.sleep(600)"
    finished = run("bash", "-c", f'python -c "{code}" & wait $!', memory_mb=128, test_timeout_s=15)
    assert finished.breach == "memory"


def test_endless_output_is_cut(run):
    finished = run("bash", "-c", "head -c 50M /dev/zero | tr '\\0' x; echo end")
    assert len(finished.output) < 200_000
    assert "bytes cut" in finished.output
    assert finished.output.endswith("end\n")


def test_a_large_message_arrives_whole(backend):
    with Sandboxes(backend).open(backend.build_base(), "command") as session:
        padded = make_dataclass("Padded", ["padding"], bases=(RunCommand,), frozen=True)
        session.send(padded(["echo", "whole"], session.limits.allowance, "é" * 2_000_000))
        assert session.receive(Finished).output == "whole\n"


def test_a_death_from_inside_is_no_outage(run):
    with pytest.raises(SandboxLost):
        run(
            *python(
                "import resource, time; resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0)); time.sleep(5)"
            )
        )


@pytest.mark.parametrize("name", ["docker", "kubernetes"])
def test_a_lost_connection_is_an_outage(name, cache_dir):
    remote = require_backend(name, cache_dir)
    with Sandboxes(remote).open(remote.build_base(), "command") as session:
        pipe = session._pipe
        (pipe._socket if name == "docker" else pipe._connection.sock).shutdown(socket.SHUT_RDWR)
        with pytest.raises(InfraError, match="connection") as caught:
            session.run_command("sleep", "600")
    assert not isinstance(caught.value, SandboxLost)


def test_stopping_ends_the_wait(backend):
    sandboxes = Sandboxes(backend)
    with sandboxes.open(backend.build_base(), "command") as session, pytest.raises(CutOff):
        sandboxes.stop.set()
        session.run_command("sleep", "600")


def test_no_sandbox_outlives_a_killed_host(backend, cache_dir, pytestconfig):
    marker = uuid.uuid4().hex
    host = """
import os, pathlib, sys
from cvebench.sandbox.sandboxes import Sandboxes
from tests.support.backends import open_backend
backend = open_backend(sys.argv[1], pathlib.Path(sys.argv[2]))
with Sandboxes(backend).open(backend.build_base(), "command") as session:
    session.run_command("bash", "-c", "sleep 600; : " + os.environ["MARKER"])
"""
    environment = os.environ | {"MARKER": marker, "PYTHONPATH": str(pytestconfig.rootpath)}
    with subprocess.Popen(
        [sys.executable, "-P", "-c", host, backend.name, cache_dir], env=environment
    ) as process:
        try:
            wait_until(lambda: processes_with(marker))
        finally:
            process.kill()
    wait_until(lambda: not processes_with(marker), timeout_s=30)
