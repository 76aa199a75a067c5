"""One conversation with a model. It replays what its journal holds, and pays only for what comes after."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from cvebench.errors import InfraError
from cvebench.models.endpoint import Endpoint, RequestResult
from cvebench.models.interface import Reply, ToolResult, Usage
from cvebench.models.journal import Journal, JournalEntry
from cvebench.models.pricing import sum_if_known
from cvebench.models.replies import make_reply, total_usage
from cvebench.models.truncation import TruncationWatch
from cvebench.models.wire.base import NO_FINISH_REASON, Answer, Wire, map_strings

MAX_PAUSES = 8


class ModelConversation:
    def __init__(
        self, endpoint: Endpoint, wire: Wire, attempt: str, priority: int, journal: Journal | None
    ) -> None:
        self._endpoint = endpoint
        self._wire = wire
        self._attempt = attempt
        self._priority = priority
        self._journal = journal
        self._recorded = deque(journal.read() if journal else ())
        self._watch = TruncationWatch(wire)
        self._had_cost = False

    def send(self, message: str | Sequence[ToolResult]) -> Reply:
        parts: list[Reply] = []
        for _ in range(MAX_PAUSES):
            told = None if parts else message if isinstance(message, str) else list(message)
            entry = self._replay() if self._recorded else self._ask(told)
            self._wire.add_reply(entry.history, entry.reply.tool_calls)
            self._had_cost = entry.reply.cost_usd is not None
            parts.append(entry.reply)
            if not entry.paused:
                return replace(_joined(parts), recorded_results=self._recorded_results())
        raise InfraError(
            f"{self._wire.spec} keeps pausing its turn. Try again later.", "provider_unavailable"
        )

    def _replay(self) -> JournalEntry:
        entry = self._recorded.popleft()
        self._tell(entry.message)
        self._watch.is_truncated(entry.reply.usage)
        self._wire.habits |= {NO_FINISH_REASON}.intersection(entry.reply.adaptations)
        return entry

    def _ask(self, message: str | list[ToolResult] | None) -> JournalEntry:
        self._tell(message)
        answer, requests = self._endpoint.ask(self._wire, self._attempt, self._priority)
        entry = JournalEntry(
            message=message,
            reply=self._reply(answer, requests),
            history=map_strings(list(answer.replay), self._endpoint.clean_reply),
            paused=answer.paused,
        )
        if self._journal:
            self._journal.append(entry)
        return entry

    def _tell(self, message: str | list[ToolResult] | None) -> None:
        if message is not None:
            self._wire.add_message(message)
            self._watch.add(message)

    def _recorded_results(self) -> list[ToolResult] | None:
        message = self._recorded[0].message if self._recorded else None
        return message if isinstance(message, list) else None

    def _reply(self, answer: Answer, requests: Sequence[RequestResult]) -> Reply:
        bill = requests[-1].bill
        is_truncated = self._watch.is_truncated(bill.usage if bill else Usage())
        if is_truncated:
            self._endpoint.warn_of_truncation(self._wire.spec)
        reply = make_reply(self._endpoint, self._wire, answer, requests, had_cost=self._had_cost)
        return replace(reply, history_truncated=is_truncated)


def _joined(parts: Sequence[Reply]) -> Reply:
    """The one turn that a provider sent in parts, with pauses between them."""
    return replace(
        parts[-1],
        text="".join(part.text for part in parts),
        reasoning="".join(part.reasoning for part in parts),
        usage=total_usage(part.usage for part in parts),
        cost_usd=sum_if_known([part.cost_usd for part in parts]),
        duration_s=sum(part.duration_s for part in parts),
    )
