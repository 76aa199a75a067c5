"""Continuing an outside agent's conversation, which lives in its own memory.

The agent is started afresh and given the journal's replies, so it runs the same commands again at no cost.
"""

from collections import defaultdict, deque
from typing import Any

from cvebench.errors import InfraError
from cvebench.files import fingerprint
from cvebench.models.interface import Reply
from cvebench.models.journal import Journal, JournalEntry, Relayed
from cvebench.models.relay.history import CallResult
from cvebench.models.relay.request import RelayedRequest
from cvebench.results.records import NOT_RESUMABLE
from harness.protocol import HttpReply


def not_resumable(why: str) -> InfraError:
    return InfraError(
        f"Its conversation could not be continued: {why.rstrip('.')}. Resume to try again, or pass --rerun-stale "
        "to pay for it afresh.",
        NOT_RESUMABLE,
    )


class Replay:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._waiting: defaultdict[str, deque[tuple[Reply, Relayed]]] = defaultdict(deque)
        for entry in journal.read():
            assert entry.relayed
            self._waiting[entry.relayed.position].append((entry.reply, entry.relayed))
        self.length = self.left = sum(map(len, self._waiting.values()))
        self._first_results: dict[tuple[str, str], Any] = {}

    def take(self, request: RelayedRequest, source_hash: str) -> tuple[Reply, HttpReply]:
        if not (waiting := self._waiting[_position(request)]):
            raise not_resumable("given the same replies, the agent asked something else")
        reply, recorded = waiting.popleft()
        if recorded.source_hash not in (None, source_hash):
            raise not_resumable("given the same replies, the agent made other changes")
        self.left -= 1
        for result, first in zip(_in_order(request), recorded.results, strict=True):
            self._first_results[result.call_id, fingerprint(result.value)] = first
        return reply, recorded.http

    def restore_results(self, request: RelayedRequest) -> None:
        """A command's output differs from run to run, and signed reasoning is bound to the first."""
        for result in request.history.results if self._first_results else ():
            key = (result.call_id, fingerprint(result.value))
            if key in self._first_results:
                result.holder[result.key] = self._first_results[key]

    def record(self, request: RelayedRequest, reply: Reply, http: HttpReply, source_hash: str | None) -> None:
        results = [result.value for result in _in_order(request)]
        relayed = Relayed(position=_position(request), source_hash=source_hash, results=results, http=http)
        self._journal.append(JournalEntry(message=None, reply=reply, history=[], relayed=relayed))


def _in_order(request: RelayedRequest) -> list[CallResult]:
    """Calls that run side by side may end in another order."""
    return sorted(request.history.new_results, key=lambda result: result.call_id)


def _position(request: RelayedRequest) -> str:
    """Where in its conversation a request stands, whatever its tools printed."""
    return fingerprint(request.path, len(request.history.items), [one.call_id for one in _in_order(request)])
