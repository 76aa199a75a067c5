"""The host's side of the agent loop: it answers the loop's requests, enforces the turn cap and keeps the record.

The loop itself is `harness.agent`. Nothing that it sends is trusted.
"""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace

from cvebench.models.interface import Conversation, Reply, ToolResult
from cvebench.models.pricing import sum_if_known
from cvebench.results.records import StopReason, Submission, ToolUse, Turn
from cvebench.sandbox.sandboxes import TestSlots
from cvebench.sandbox.session import ProtocolError, SandboxEnded, Session
from harness.agent import reason_to_stop
from harness.limits import PATCH_BYTES, TOOL_OUTPUT_CHARS
from harness.protocol import AgentStopped, CallReport, ModelReply, ModelRequest, StartAgent, ToolCall

_MAX_TEXT_CHARS = 2 * TOOL_OUTPUT_CHARS


@dataclass
class Gateway:
    session: Session
    conversation: Conversation
    submission: Submission
    max_turns: int
    test_slots: TestSlots
    _patch: str = ""
    _results: list[ToolResult] = field(default_factory=list)
    """Reported since the model's last reply."""
    _ending: StopReason | None = None
    """Set once the conversation is over, and so needs no sandbox."""
    _has_run_code: bool = False
    _is_in_call: bool = False

    @property
    def could_have_ended_its_sandbox(self) -> bool:
        return self._is_in_call or self._has_run_code

    def serve(self, start: StartAgent) -> None:
        """Fills in the submission's transcript as it grows, and its patch last."""
        try:
            self.session.send(start)
            while not isinstance(
                message := self.session.receive_any(ModelRequest, AgentStopped), AgentStopped
            ):
                assert isinstance(message, ModelRequest)
                self._answer(message)
            self._ending = message.reason
        except SandboxEnded:
            if self._ending is None:
                raise
        self.submit(self._ending)

    def submit(self, reason: StopReason) -> None:
        """End the attempt, with the tree as it stands."""
        self.submission.stop_reason, self.submission.patch = reason, self._patch

    def _answer(self, request: ModelRequest) -> None:
        reply = self.conversation.send(self._checked(request))
        turn = record_turn(self.submission, reply)
        calls, recorded = reply.tool_calls, reply.recorded_results
        # In a replay only the edits are made again, to bring a fresh tree to where the old one was.
        sent = [replace(call, error="Replayed.") if recorded and not call.edits else call for call in calls]
        answer = ModelReply(reply.end, sent)
        if reason := reason_to_stop(answer):
            self._ending = reason
            self.session.send(answer)
            return
        with self.test_slots.take() if any(call.runs_tests for call in sent) else nullcontext():
            self.session.check_alive()
            self._is_in_call = not recorded
            self.session.send(answer)
            self._results = []
            for number, call in enumerate(sent):
                result = self._receive_result(call)
                self._record_call(turn, call, recorded[number] if recorded else result)
            self._is_in_call = False
        if len(self.submission.turns) == self.max_turns:
            self._ending = "turn_cap"

    def _checked(self, request: ModelRequest) -> str | list[ToolResult]:
        """What the model is to be told, if the request is within the rules."""
        if self._ending or len(self.submission.turns) >= self.max_turns:
            raise ProtocolError
        if request.text is None and self._results:
            return self._results
        if (
            not request.text
            or self._results
            or len(request.text) > len(self.submission.prompt) + _MAX_TEXT_CHARS
        ):
            raise ProtocolError
        return request.text

    def _receive_result(self, call: ToolCall) -> ToolResult:
        self._has_run_code |= call.runs_tests
        report = self.session.receive(CallReport, runs_tests=call.runs_tests)
        if len(report.output) > _MAX_TEXT_CHARS or len(report.patch or "") > PATCH_BYTES:
            raise ProtocolError
        if report.patch is not None:
            self._patch = report.patch
        return ToolResult(call.id, report.output, report.is_error)

    def _record_call(self, turn: Turn, call: ToolCall, result: ToolResult) -> None:
        self._results.append(result)
        turn.tool_calls_and_results.append(
            ToolUse(
                id=call.id,
                name=call.name,
                arguments=call.arguments,
                result=result.output,
                is_error=result.is_error,
            )
        )


def record_turn(submission: Submission, reply: Reply) -> Turn:
    turn = Turn(
        **asdict(reply.usage),
        cost_usd=reply.cost_usd,
        text=reply.text,
        reasoning=reply.reasoning,
        malformed_call=reply.end == "malformed_call" or any(call.error for call in reply.tool_calls),
        refusal_category=reply.refusal_category,
        adaptations=list(reply.adaptations),
        history_truncated=reply.history_truncated,
        served_model=reply.served_model,
        server=reply.server,
    )
    submission.turns.append(turn)
    submission.model_duration_s = round(submission.model_duration_s + reply.duration_s, 3)
    submission.cost_usd = sum_if_known([turn.cost_usd for turn in submission.turns])
    return turn
