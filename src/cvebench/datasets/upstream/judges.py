"""The host's side of a verifier's judges. The container runs the candidate, so it gets no key."""

import time
from collections.abc import Sequence
from http import HTTPStatus

from cvebench.datasets.upstream.options import Judge
from cvebench.errors import InfraError
from cvebench.models.relay.guard import Refusal
from cvebench.models.relay.request import gateways_error
from harness.protocol import HttpReply, HttpRequest

PORT = 18765
"""Of the listener on the container's loopback."""
MAX_REQUESTS = 10
"""To each judge, for one candidate."""


class JudgePanel:
    def __init__(self, judges: Sequence[Judge], task_id: str) -> None:
        self._relays = {
            str(n): judge.open_relay(attempt=f"judge {task_id}") for n, judge in enumerate(judges)
        }
        self._left = dict.fromkeys(self._relays, MAX_REQUESTS)
        self.addresses = [(judge.model, f"http://127.0.0.1:{PORT}/{n}/v1") for n, judge in enumerate(judges)]
        self.waited_s = 0.0

    def answer(self, path: str, body: str) -> HttpReply:
        """Raises `InfraError` or `CutOff`. Given an error, the verifier would go on without this judge's vote."""
        number, _, rest = path.lstrip("/").partition("/")
        if number not in self._relays:
            return gateways_error(HTTPStatus.NOT_FOUND, "There is no such judge.")
        self._left[number] -= 1
        relay, started = self._relays[number], time.monotonic()
        try:
            if self._left[number] < 0:
                raise Refusal(f"It was asked over {MAX_REQUESTS} times.")
            reply = relay.send(relay.accept(HttpRequest("POST", f"/{rest}", {}, body)))[1]
            if reply.status != HTTPStatus.OK:
                raise Refusal(reply.body[:400])
            return reply
        except Refusal as refusal:
            model = self.addresses[int(number)][0]
            raise InfraError(
                f"The judge {model} gave no vote. Check --judge. {refusal}", "verifier_unavailable"
            ) from None
        finally:
            self.waited_s += time.monotonic() - started
