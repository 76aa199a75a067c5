"""The host's side of the agent loop: it answers the loop's requests, enforces the turn cap and keeps the record.

The loop itself is `harness.agent`. Nothing that it sends is trusted.
"""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace

from cvebench.models.interface import Conversation, Reply, ToolResult
from cvebench.results.records import StopReason, Submission, ToolUse, Turn
from cvebench.sandbox.sandboxes import TestSlots
from cvebench.sandbox.session import ProtocolError, SandboxLost, Session
from harness.agent import reason_to_stop
from harness.limits import PATCH_BYTES, TOOL_OUTPUT_CHARS
from harness.protocol import AgentStopped, CallReport, ModelReply, ModelRequest, ToolCall

_MAX_NESTING = 20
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
    _reason_if_lost: StopReason | None = None
    """`None` while the loss of the sandbox could not be the model's doing, and would leave its work unfinished."""
    _has_run_code: bool = False

    def serve(self) -> None:
        """Fills in the submission's transcript as it grows, and its patch last."""
        try:
            while not isinstance(
                message := self.session.receive_any(ModelRequest, AgentStopped), AgentStopped
            ):
                assert isinstance(message, ModelRequest)
                self._answer(message)
            self.submission.stop_reason = message.reason
        except SandboxLost:
            if self._reason_if_lost is None:
                raise
            self.submission.stop_reason = self._reason_if_lost
        self.submission.patch = self._patch

    def _answer(self, request: ModelRequest) -> None:
        reply = self.conversation.send(self._checked(request))
        turn = record_turn(self.submission, reply)
        answer = ModelReply(reply.end, [_storable(call) for call in reply.tool_calls])
        if reason := reason_to_stop(answer):
            # A conversation that is over needs no sandbox.
            self._reason_if_lost = reason
            self.session.send(answer)
            return
        with self.test_slots.take() if any(call.runs_tests for call in answer.tool_calls) else nullcontext():
            self.session.check_alive()
            self._reason_if_lost = "sandbox_died"
            self.session.send(answer)
            self._results = [self._record_call(call, turn) for call in answer.tool_calls]
        if len(self.submission.turns) == self.max_turns:
            self._reason_if_lost = "turn_cap"
        elif not self._has_run_code:
            self._reason_if_lost = None

    def _checked(self, request: ModelRequest) -> str | list[ToolResult]:
        """What the model is to be told, if the request is within the rules."""
        is_over = self._reason_if_lost not in (None, "sandbox_died")
        if is_over or len(self.submission.turns) >= self.max_turns:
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

    def _record_call(self, call: ToolCall, turn: Turn) -> ToolResult:
        self._has_run_code |= call.runs_tests
        report = self.session.receive(CallReport, runs_tests=call.runs_tests)
        if len(report.output) > _MAX_TEXT_CHARS or len(report.patch or "") > PATCH_BYTES:
            raise ProtocolError
        if report.patch is not None:
            self._patch = report.patch
        turn.tool_calls_and_results.append(
            ToolUse(
                id=call.id,
                name=call.name,
                arguments=call.arguments,
                result=report.output,
                is_error=report.is_error,
            )
        )
        return ToolResult(call.id, report.output, report.is_error)


def record_turn(submission: Submission, reply: Reply) -> Turn:
    turn = Turn(**asdict(reply.usage), cost_usd=reply.cost_usd, text=reply.text, reasoning=reply.reasoning)
    submission.turns.append(turn)
    submission.model_duration_s = round(submission.model_duration_s + reply.duration_s, 3)
    costs = [turn.cost_usd for turn in submission.turns if turn.cost_usd is not None]
    submission.cost_usd = sum(costs) if len(costs) == len(submission.turns) else None
    return turn


def _storable(call: ToolCall) -> ToolCall:
    if _is_nested_beyond(call.arguments, _MAX_NESTING):
        return replace(call, arguments={}, error="The arguments are nested too deeply.")
    return call


def _is_nested_beyond(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_is_nested_beyond(part, depth - 1) for part in parts)
