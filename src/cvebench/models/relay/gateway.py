"""The host's side of an outside agent: it answers the listener, enforces the cap and keeps the record."""

import logging
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from cvebench.errors import InfraError
from cvebench.models.errors import Rejected
from cvebench.models.gateway import record_turn
from cvebench.models.interface import Reply
from cvebench.models.relay.blame import Blame
from cvebench.models.relay.guard import Refusal
from cvebench.models.relay.history import History, text_of
from cvebench.models.relay.relay import Relay
from cvebench.models.relay.replay import Replay, not_resumable
from cvebench.models.relay.request import RelayedRequest, gateways_error
from cvebench.results.records import AgentExit, RefusedRequest, StopReason, Submission, ToolUse
from cvebench.sandbox.sandboxes import TestSlots
from cvebench.sandbox.session import ProtocolError, Session
from harness.limits import PATCH_BYTES, TOOL_OUTPUT_CHARS, clip
from harness.protocol import HttpReply, HttpRequest, Message, OutsideEnded, StartOutside, TreeState

log = logging.getLogger(__name__)

MAX_UNANSWERED = 200
"""Requests that the gateway or the provider turns away. The agent is then ended, as at the cap."""
_TEXT_CHARS = 4 * TOOL_OUTPUT_CHARS


@dataclass
class OutsideGateway:
    session: Session
    relay: Relay
    replay: Replay
    submission: Submission
    max_turns: int
    test_slots: TestSlots
    could_have_ended_its_sandbox: bool = False
    _patch: str = ""
    _open_calls: dict[str, ToolUse] = field(default_factory=dict)
    _unanswered: int = 0
    _is_capped: bool = False
    _blame: Blame = field(default_factory=Blame)

    def serve(self, start: StartOutside) -> None:
        """Fills in the submission's transcript as it grows, and its patch last."""
        self.submission.refused_requests = []
        to_send: Message = start
        while True:
            # Between two requests the agent may be running tests.
            with self.test_slots.take():
                self.session.send(to_send)
                message = self.session.receive_any(
                    HttpRequest, OutsideEnded, extra_s=start.allowance.timeout_s
                )
            if isinstance(message, OutsideEnded):
                return self._conclude(message)
            if self._is_capped:
                raise ProtocolError
            assert isinstance(message, HttpRequest)
            to_send = replace(self._answer(message), ends_agent=self._is_capped)

    def submit(self, reason: StopReason) -> None:
        """End the attempt, with the tree as it was last seen."""
        self.submission.stop_reason, self.submission.patch = reason, self._patch

    def _answer(self, http: HttpRequest) -> HttpReply:
        try:
            request = self.relay.accept(http)
        except Refusal as refusal:
            self._receive_tree()
            self._record_refusal(http, refusal)
            if refusal.status == HTTPStatus.FORBIDDEN:
                self._blame.asked(History(refusal.body))
                self._blame.turned_away(
                    InfraError(f"The gateway refused the agent's request. {refusal}", "agent_unavailable")
                )
            return self._turned_away(gateways_error(refusal.status, str(refusal)))
        self._blame.asked(request.history)
        try:
            replied = self._reply_to(request)
        except Rejected as rejection:
            is_first_after_replay = 0 < self.replay.length == len(self.submission.turns)
            self._blame.turned_away(not_resumable(str(rejection)) if is_first_after_replay else rejection)
            return self._turned_away(self.relay.passed_on(rejection))
        finally:
            self._record_results(request)
        if replied is None:
            self._is_capped = True
            return gateways_error(HTTPStatus.FORBIDDEN, "No request is left.")
        self._record_reply(request, replied[0])
        return replied[1]

    def _reply_to(self, request: RelayedRequest) -> tuple[Reply, HttpReply] | None:
        """`None` at the cap."""
        if self.replay.left:
            replied = self.replay.take(request, self._receive_tree())
            self.relay.remember(*replied)
            self.replay.restore_results(request)
            return replied
        if len(self.submission.turns) >= self.max_turns:
            self._receive_tree()
            return None
        self.replay.restore_results(request)
        try:
            replied = self.relay.send(request)
        except Rejected:
            self._receive_tree()
            raise
        source_hash = None
        try:
            source_hash = self._receive_tree()
        finally:
            self.replay.record(request, *replied, source_hash)
        return replied

    def _receive_tree(self) -> str:
        tree = self.session.receive(TreeState)
        self._take_patch(self._patch if tree.patch is None else tree.patch)
        return tree.source_hash

    def _take_patch(self, patch: str) -> None:
        if len(patch) > PATCH_BYTES:
            raise ProtocolError
        self._patch = patch

    def _turned_away(self, reply: HttpReply) -> HttpReply:
        self._unanswered += 1
        self._is_capped = self._unanswered >= MAX_UNANSWERED
        return reply

    def _record_refusal(self, http: HttpRequest, refusal: Refusal) -> None:
        refused = RefusedRequest(
            after_turn=len(self.submission.turns),
            path=clip(f"{http.method} {http.path}", 200),
            status=refusal.status,
            reason=str(refusal),
        )
        self.submission.refused_requests.append(refused)
        log.debug("%s: refused %r. %s", self.submission.label, refused.path, refusal)

    def _record_results(self, request: RelayedRequest) -> None:
        # The newest first, since some servers give the calls of every reply the same ids.
        for result in (*request.history.new_results, *reversed(request.history.results)):
            if use := self._open_calls.pop(result.call_id, None):
                use.result, use.is_error = clip(text_of(result.value), _TEXT_CHARS), result.is_error

    def _record_reply(self, request: RelayedRequest, reply: Reply) -> None:
        submission = self.submission
        if not submission.turns:
            submission.system_prompt = clip(request.history.system_text, _TEXT_CHARS)
        turn = record_turn(submission, reply)
        turn.user_text = clip(request.history.new_user_text, _TEXT_CHARS)
        uses = [ToolUse(id=call.id, name=call.name, arguments=call.arguments) for call in reply.tool_calls]
        turn.tool_calls_and_results = uses
        self._open_calls |= {use.id: use for use in uses}
        self._blame.answered(reply)
        self.could_have_ended_its_sandbox = not self.replay.left

    def _conclude(self, ended: OutsideEnded) -> None:
        self._take_patch(ended.patch)
        self.submission.agent_exit = AgentExit(
            code=ended.exit_code, output=clip(ended.output, TOOL_OUTPUT_CHARS)
        )
        if self.replay.left:
            raise not_resumable("given the same replies, the agent ended sooner")
        self.submit(self._blame.stop_reason(ended, is_capped=self._is_capped))
