"""The host's side of a verifier's judges. The container runs the candidate, so it gets no key."""

import time
from collections.abc import Sequence
from http import HTTPStatus

from cvebench.datasets.upstream.options import Judge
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
        """Raises `InfraError` or `CutOff`, since a judge that cannot be asked is no fault of the candidate."""
        number, _, rest = path.lstrip("/").partition("/")
        if not self._left.get(number):
            return gateways_error(HTTPStatus.FORBIDDEN, "This judge takes no further request.")
        self._left[number] -= 1
        relay, started = self._relays[number], time.monotonic()
        try:
            return relay.send(relay.accept(HttpRequest("POST", f"/{rest}", {}, body)))[1]
        except Refusal as refusal:
            return gateways_error(refusal.status, str(refusal))
        finally:
            self.waited_s += time.monotonic() - started
