"""Run someone else's agent, whose only way out is a listener that hands its requests to the host."""

import hashlib
import os
import threading
import time
import traceback
from contextlib import suppress

from harness import layout, pipe
from harness.outside.listener import Listener
from harness.process import kill_all_others, run_untrusted
from harness.protocol import HttpReply, HttpRequest, OutsideEnded, StartOutside, TreeState
from harness.task.commands import adopt_changes, restore_access
from harness.workspace import Workspace

PLACEHOLDER_KEY = "placeholder"
# Codex loses a tool if its home is inside its temporary folder.
_HOME, _TEMPORARY = layout.SCRATCH / "home", layout.SCRATCH / "tmp"


class OutsideRun:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._survey = workspace.survey()
        self._source_hash = ""
        self._paused_at: float | None = None
        self._paused_s = 0.0
        self._clock_lock = threading.Lock()

    def run(self, start: StartOutside) -> OutsideEnded:
        for folder in (_HOME, _TEMPORARY):
            folder.mkdir()
        prompt_file = layout.SCRATCH / layout.PROMPT_FILE
        prompt_file.write_bytes(start.prompt.encode(errors="replace"))
        listener = Listener(self._ask_host)
        environment = {
            "HOME": str(_HOME),
            "TMPDIR": str(_TEMPORARY),
            "PROMPT_FILE": str(prompt_file),
            "OPENAI_BASE_URL": f"{listener.url}/v1",
            "OPENAI_API_KEY": PLACEHOLDER_KEY,
            "ANTHROPIC_BASE_URL": listener.url,
            "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
        }
        with listener.serving():
            finished = run_untrusted(
                ["bash", "-c", start.command],
                layout.REPO,
                start.allowance,
                environment | start.environment,
                self._clock,
            )
        restore_access(self._workspace)
        self._look_at_tree()
        patch = self._workspace.patch()
        return OutsideEnded(
            finished.exit_code,
            finished.output,
            finished.breach,
            patch,
            bool(self._source_hash),
            listener.missed_last_reply,
        )

    def _clock(self) -> float:
        with self._clock_lock:
            return (self._paused_at or time.monotonic()) - self._paused_s

    def _ask_host(self, request: HttpRequest) -> HttpReply:
        try:
            return self._exchange(request)
        except Exception:
            # The pipe is out of step now. To the agent this would look like a server's error, and count.
            traceback.print_exc()
            os._exit(1)

    def _exchange(self, request: HttpRequest) -> HttpReply:
        self._paused_at = time.monotonic()
        pipe.send(request)
        has_changed = (survey := self._workspace.survey()) != self._survey
        if has_changed:
            self._survey = survey
            self._look_at_tree()
        pipe.send(TreeState(self._workspace.patch() if has_changed else None, self._source_hash))
        reply = pipe.receive(HttpReply)
        if reply.ends_agent:
            kill_all_others()
        with self._clock_lock:
            self._paused_s += time.monotonic() - self._paused_at
            self._paused_at = None
        return reply

    def _look_at_tree(self) -> None:
        # The agent's processes may be removing files meanwhile. The last look then stands.
        with suppress(OSError):
            changes = sorted(adopt_changes(self._workspace).items())
            # Logs and the like differ from run to run.
            source = [one for one in changes if one[0].endswith(".py") or (layout.PRISTINE / one[0]).exists()]
            self._source_hash = hashlib.sha256(repr(source).encode()).hexdigest() if source else ""
