"""One outside request on its way to the provider, and the reply on its way back."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from http import HTTPStatus

from cvebench.config import WireProtocol
from cvebench.models.endpoint import RequestResult
from cvebench.models.errors import Fault, RequestFailed
from cvebench.models.relay.history import History
from cvebench.models.wire.base import Answer, Bill, Json, Wire, merged
from cvebench.models.wire.responses import safety_identifier
from harness.protocol import HttpReply

MAX_UNREADABLE_CALLS = 3
_PASSED_HEADERS = ("anthropic-beta", "openai-beta", "x-openai-internal-codex-responses-lite")
"""They say how to read the body. All others, the key's among them, are ours to set."""
_ABOUT_ONE_REQUEST = (Fault.UNKNOWN_MODEL, Fault.EFFORT_REFUSED)


class RelayedRequest:
    """The wire of its protocol reads the reply, as it does for our own agents."""

    def __init__(
        self, protocol: WireProtocol, wire: Wire, path: str, body: Json, headers: Mapping[str, str]
    ) -> None:
        self.spec = wire.spec
        self.path = path
        passed = {name: headers[name].strip() for name in _PASSED_HEADERS if name in headers}
        self.headers = {name: text for name, text in passed.items() if text.isascii() and text.isprintable()}
        self.headers |= {name.lower(): value for name, value in wire.headers.items()}
        self._unreadable_calls = 0
        self._protocol = protocol
        self._wire = wire
        self._body = body

    @cached_property
    def history(self) -> History:
        return History(self._body)

    @property
    def adaptations(self) -> list[str]:
        return (
            sorted(self._wire.habits)
            + ["asked again after a call that could not be read"] * self._unreadable_calls
        )

    def body(self) -> Json:
        body, wire = self._body | {"model": self._wire.model_name}, self._wire
        if self._protocol == "chat" and body.get("stream") and "stream_options" not in wire.refused:
            body = merged(body, {"stream_options": {"include_usage": True}})
        if self.spec.provider == "openai" and "safety_identifier" not in wire.refused:
            body["safety_identifier"] = safety_identifier()
        return wire.with_settings(body)

    def adapt(self, failure: RequestFailed) -> bool:
        """The request is the agent's to change. And what it gets wrong must not stop other attempts."""
        if failure.fault in _ABOUT_ONE_REQUEST:
            failure.fault = Fault.REJECTED
        # The agent's own retries are off, and it would end on this error.
        asks_again = failure.fault is Fault.MALFORMED_CALL and self._unreadable_calls < MAX_UNREADABLE_CALLS
        self._unreadable_calls += asks_again
        return asks_again

    def bill(self, events: Sequence[Json]) -> Bill | None:
        return self._wire.bill(events)

    def read(self, events: Sequence[Json]) -> Answer:
        return self._wire.read(events)

    def unreadable_call(self) -> Answer:
        return self._wire.unreadable_call()

    def http_reply(self, outcome: RequestResult) -> HttpReply:
        """A stream is handed over only when it is whole: until then it may yet break, and be asked for again."""
        if isinstance(outcome.result, RequestFailed):
            return providers_error(outcome.result)
        if not outcome.is_stream:
            return HttpReply(200, json.dumps(outcome.events[0]))
        if self._protocol != "chat":
            lines = [f"event: {event.get('type')}\ndata: {json.dumps(event)}" for event in outcome.events]
        else:
            # A client that asked for no usage does not expect a chunk without a choice.
            options = self._body.get("stream_options")
            wants_usage = isinstance(options, dict) and options.get("include_usage")
            events = [event for event in outcome.events if wants_usage or event.get("choices")]
            lines = [f"data: {data}" for data in (*map(json.dumps, events), "[DONE]")]
        return HttpReply(200, "".join(f"{line}\n\n" for line in lines), "text/event-stream")


def providers_error(failure: RequestFailed) -> HttpReply:
    """In the provider's own words, by which an agent knows to shorten its history or drop an option."""
    status = failure.status if failure.status >= HTTPStatus.BAD_REQUEST else int(HTTPStatus.BAD_REQUEST)
    return HttpReply(
        status, json.dumps({"type": "error", "error": failure.error or {"message": str(failure)}})
    )


def gateways_error(status: int, reason: str) -> HttpReply:
    error = {"type": "permission_error", "message": f"cve-bench: {reason}"}
    return HttpReply(status, json.dumps({"type": "error", "error": error}))
