"""Whether an outside agent ended on its model's doing, or on the gateway's, the provider's or its own set-up's."""

from dataclasses import dataclass, field

from cvebench.errors import InfraError
from cvebench.models.interface import Reply
from cvebench.models.relay.history import History
from cvebench.results.records import StopReason
from harness.protocol import OutsideEnded

_QUOTED_CHARS = 600


@dataclass
class Blame:
    """It follows the agent's own requests alone. One that the model's shell makes up excuses nothing."""

    last_reply: Reply | None = None
    _marks: set[str] = field(default_factory=set)
    _is_own: bool = True
    _length: int = 0
    _answered_length: int = 0
    _obstacle: InfraError | None = None
    """What turned the agent's last request away."""

    def asked(self, history: History) -> None:
        marks = history.marks
        self._is_own = self.last_reply is None or not self._marks.isdisjoint(marks)
        if self._is_own:
            self._marks |= marks
            self._length = len(history.items)

    def answered(self, reply: Reply) -> None:
        if self._is_own:
            self._marks.update(call.id for call in reply.tool_calls)
            self.last_reply, self._answered_length, self._obstacle = reply, self._length, None

    def turned_away(self, error: InfraError) -> None:
        if self._is_own:
            self._obstacle = error

    def stop_reason(self, ended: OutsideEnded, *, is_capped: bool) -> StopReason:
        """Raises `InfraError` where the attempt says nothing about the model."""
        if self._obstacle and not self._had_finished(ended):
            raise self._obstacle
        if ended.missed_last_reply and self._is_own and not is_capped:
            raise InfraError(
                "The agent stopped waiting for its model's reply. Resume, and give it a longer time-out.",
                "provider_unavailable",
            )
        if self.last_reply is None and not ended.has_changed_source:
            how = "reached its time limit" if ended.breach == "timeout" else f"ended with {ended.exit_code}"
            raise InfraError(
                f"The agent {how} before its model had replied. Check its command. It said: "
                f"{ended.output[-_QUOTED_CHARS:].strip() or 'nothing'}",
                "agent_unavailable",
            )
        end = self.last_reply.end if self.last_reply else None
        if is_capped:
            return "turn_cap"
        if ended.breach == "timeout":
            return "time_limit"
        if end == "refusal" or end == "context_full":
            return end
        return "agent_failed" if ended.exit_code else "finished"

    def _had_finished(self, ended: OutsideEnded) -> bool:
        """What failed after that was a side request, such as one for a title."""
        is_done = self.last_reply is not None and not self.last_reply.tool_calls and not ended.exit_code
        return is_done and self._length <= self._answered_length
