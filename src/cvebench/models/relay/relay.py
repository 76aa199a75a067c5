"""One program's access to one model: each request is checked, then sent, retried and billed like our own."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from http import HTTPStatus

from cvebench.config import WireProtocol
from cvebench.files import is_nested_beyond
from cvebench.models.endpoint import Endpoint
from cvebench.models.errors import Rejected, RequestFailed
from cvebench.models.interface import Reply
from cvebench.models.relay.guard import Refusal, check_request
from cvebench.models.relay.request import RelayedRequest, providers_error
from cvebench.models.replies import make_reply
from cvebench.models.wire.base import NO_FINISH_REASON, Json, Wire, map_strings, well_formed
from harness.protocol import HttpReply, HttpRequest

API_NAMES: dict[WireProtocol, str] = {
    "chat": "Chat Completions",
    "responses": "Responses",
    "messages": "Messages",
}
_PATHS: dict[str, WireProtocol] = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/messages": "messages",
    "/v1/messages?beta=true": "messages",
}
_MAX_NESTING = 100
_REPLY_ID = re.compile(r'"id": "([^"]+)"')


class Relay:
    def __init__(
        self,
        endpoint: Endpoint,
        make_wire: Callable[[WireProtocol], Wire],
        protocols: Sequence[WireProtocol],
        attempt: str,
        priority: int,
    ) -> None:
        self._endpoint = endpoint
        self._make_wire = make_wire
        self._protocols = protocols
        self._attempt = attempt
        self._priority = priority
        self._reply_ids: set[str] = set()
        self._habits: set[str] = set()
        self._last: Reply | None = None

    def accept(self, request: HttpRequest) -> RelayedRequest:
        """Raises `Refusal`."""
        if request.method != "POST" or request.path not in _PATHS:
            raise Refusal("Only a POST for a model's reply is allowed.", HTTPStatus.NOT_FOUND)
        protocol, provider = _PATHS[request.path], self._endpoint.provider
        if protocol not in self._protocols:
            spoken = " or ".join(API_NAMES[name] for name in self._protocols)
            raise Refusal(f"{provider.name} speaks {spoken}, not {API_NAMES[protocol]}.")
        body, wire = _parsed(request.body), self._make_wire(protocol)
        wire.habits = self._habits
        try:
            check_request(protocol, body, {wire.spec.id, wire.model_name}, self._reply_ids)
        except Refusal as refusal:
            refusal.body = body
            raise
        # Anthropic's base URL is the only one without the version.
        path = request.path if provider.protocol == "messages" else wire.path
        return RelayedRequest(protocol, wire, path, body, request.headers)

    def send(self, request: RelayedRequest) -> tuple[Reply, HttpReply]:
        """Raises `Rejected`, another `InfraError`, or `CutOff`."""
        answer, results = self._endpoint.ask(
            request, self._attempt, self._priority, is_patient=bool(self._last)
        )
        failure = results[-1].result
        if isinstance(failure, RequestFailed) and answer.end == "context_full" and not self._last:
            # The model has had no say yet, so the window or the agent's allowance is at fault.
            raise Rejected(self._endpoint.advice(failure), failure)
        had_cost = bool(self._last and self._last.cost_usd is not None)
        reply = make_reply(self._endpoint, request, answer, results, had_cost=had_cost)
        http = self._cleaned(request.http_reply(results[-1]))
        self.remember(reply, http)
        return reply, http

    def remember(self, reply: Reply, http: HttpReply) -> None:
        self._last = reply
        self._habits |= {NO_FINISH_REASON}.intersection(reply.adaptations)
        self._reply_ids.update(_REPLY_ID.findall(http.body))

    def passed_on(self, rejection: Rejected) -> HttpReply:
        return self._cleaned(providers_error(rejection.failure))

    def _cleaned(self, http: HttpReply) -> HttpReply:
        clean = self._endpoint.clean_reply if http.status == HTTPStatus.OK else self._endpoint.clean_error
        return replace(http, body=clean(http.body))


def _parsed(text: str) -> Json:
    """What is checked is this object, and what is sent is made from it: no other parser reads the text."""
    try:
        body = json.loads(text)
        if not isinstance(body, dict) or is_nested_beyond(body, _MAX_NESTING):
            raise ValueError
        json.dumps(body, allow_nan=False)
    except (ValueError, RecursionError):
        raise Refusal(f"The body must be a plain JSON object, at most {_MAX_NESTING} levels deep.") from None
    return dict(map_strings(body, well_formed))
