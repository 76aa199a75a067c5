"""Carrying a conversation over the loss of its sandbox."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Protocol, TypeVar

from cvebench.results.records import StopReason, Submission
from cvebench.sandbox.interface import Image
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.sandbox.session import SandboxEnded, SandboxLost, Session

log = logging.getLogger(__name__)

_LOSSES_AT_ONE_TURN = 2

Start = TypeVar("Start", contravariant=True)


class AnyGateway(Protocol[Start]):
    @property
    def could_have_ended_its_sandbox(self) -> bool: ...

    def serve(self, start: Start) -> None: ...

    def submit(self, reason: StopReason) -> None: ...


def serve_until_done(
    sandboxes: Sandboxes,
    image: Image,
    mode: str,
    start: Start,
    open_gateway: Callable[[Session], AnyGateway[Start]],
    submission: Submission,
) -> None:
    """A sandbox that is lost is replaced, and a new gateway replays the conversation in the new one.

    The loss is the model's doing only if it comes twice at one turn, and nothing outside explains it.
    """
    losses: Counter[tuple[int, bool]] = Counter()
    while True:
        with sandboxes.open(image, mode) as session:
            gateway = open_gateway(session)
            submission.turns, submission.model_duration_s = [], 0.0
            try:
                gateway.serve(start)
                return
            except SandboxEnded as error:
                could_be_models = isinstance(error, SandboxLost) and gateway.could_have_ended_its_sandbox
                losses[loss := (len(submission.turns), could_be_models)] += 1
                if losses[loss] < _LOSSES_AT_ONE_TURN:
                    log.info("%s goes on in a fresh sandbox. %s", submission.label, error)
                elif could_be_models:
                    gateway.submit("sandbox_died")
                    return
                else:
                    raise
