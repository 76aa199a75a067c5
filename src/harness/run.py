"""The sandbox's process 1: `python -m harness.run MODE`. The host says the rest over the pipe."""

import contextlib
import os
import resource
import sys
from collections.abc import Callable

from harness import layout, pipe
from harness.process import run_untrusted
from harness.protocol import (
    AgentStopped,
    FindLeaks,
    Leaks,
    Message,
    Ready,
    RunCommand,
    StagePatch,
    StartAgent,
    StartOutside,
    TestSet,
)
from harness.runner import PytestRunner
from harness.workspace import Workspace


def agent(workspace: Workspace) -> None:
    """Let a model work on the tree."""
    from harness.agent import Agent
    from harness.bench.scope import Scope, installed_names
    from harness.client import GatewayClient
    from harness.task.toolbox import Toolbox

    start = pipe.receive(StartAgent)
    scope = Scope(workspace.pristine, start.source, start.tests, installed_names(layout.VENV))
    toolbox = Toolbox(
        workspace, PytestRunner(start.run_tests, start.allowance), scope, has_shell=start.has_shell
    )
    pipe.send(AgentStopped(Agent(GatewayClient(), toolbox, start.max_turns).run(start.prompt)))


def outside(workspace: Workspace) -> None:
    """Let someone else's agent work on the tree."""
    from harness.outside import OutsideRun

    pipe.send(OutsideRun(workspace).run(pipe.receive(StartOutside)))


def grade(workspace: Workspace) -> None:
    """Apply a patch, then run each set of tests that the host sends."""
    from harness.bench.pytest_run import run_test_set
    from harness.bench.stage import stage_patch

    request = pipe.receive(StagePatch)
    pipe.send(stage_patch(request, workspace))
    runner = PytestRunner(request.run_tests, request.allowance)
    while True:
        pipe.send(run_test_set(pipe.receive(TestSet), workspace, runner))


def leaks(_: Workspace) -> None:
    """Look for what an agent must not be able to read."""
    from harness.bench.leaks import find_leaks

    request = pipe.receive(FindLeaks)
    pipe.send(Leaks(find_leaks(request.secrets, request.packages, request.root)))


def command(_: Workspace) -> None:
    """Run one command as a test would be run, to check the sandbox itself."""
    request = pipe.receive(RunCommand)
    pipe.send(run_untrusted(request.command, layout.REPO, request.allowance))


MODES: dict[str, Callable[[Workspace], None]] = {
    mode.__name__: mode for mode in (agent, outside, grade, leaks, command)
}


def main(mode: str, max_processes: str | None = None) -> None:
    if max_processes:
        resource.setrlimit(resource.RLIMIT_NPROC, (int(max_processes), int(max_processes)))
    if mode == "shell":
        Workspace(layout.PRISTINE, layout.REPO)
        os.chdir(layout.REPO)
        terminal = {"TERM": os.environ.get("TERM", "xterm"), "PS1": r"sandbox:\w\$ "}
        os.execvpe("bash", ["bash", "--norc"], layout.PROCESS_ENVIRONMENT | terminal)
    pipe.secure_pipe()
    workspace = Workspace(layout.PRISTINE, layout.REPO)
    pipe.send(Ready())
    with contextlib.suppress(EOFError):
        MODES[mode](workspace)
        # The host hangs up when it has read everything; leaving first could cut off the last message.
        pipe.receive(Message)


if __name__ == "__main__":
    main(*sys.argv[1:])
