"""The soak's provider. Each fix carries a serial number, so that a conversation can be traced to its result."""

import random
import re
import threading
from collections import Counter

from tests.support import toy
from tests.support.provider_server import Drop, Fail, Raw, Request, Say, Stall

TURNS = 3
TRIES = 8
_OUTAGE_SHARE = 0.004
_TROUBLES = {
    Fail("rate_limit", retry_after=0.2): 0.06,
    Fail("overloaded"): 0.02,
    Drop(): 0.02,
    Drop(midway=True): 0.02,
    Stall(): 0.002,
    Stall(byte_every_s=0.5): 0.002,
    Raw("<html>Bad Request</html>", 400, "text/html"): 0.002,
}


def serial_of(patch: str) -> int:
    return int(re.findall(r"serial_(\d+)", patch)[0])


def is_right(serial: int) -> bool:
    return serial % 4 != 0


class TroubledProvider:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.troubles = self.outages = self.replies = 0
        self._serial = 0
        self._failures_to_come: Counter[str] = Counter()
        self._lock = threading.Lock()

    def __call__(self, request: Request) -> object:
        if request.is_probe:
            return Say("OK")
        with self._lock:
            return self._trouble(request.provider) or self._reply(request)

    def _trouble(self, provider: str) -> object:
        if not self._failures_to_come[provider] and self.chance.random() < _OUTAGE_SHARE:
            self.outages += 1
            self._failures_to_come[provider] = 3 * TRIES
        if self._failures_to_come[provider]:
            self._failures_to_come[provider] -= 1
            return Fail("overloaded")
        for trouble, share in _TROUBLES.items():
            if self.chance.random() < share:
                self.troubles += 1
                return trouble
        return None

    def _reply(self, request: Request) -> Say:
        self.replies += 1
        if request.turn == 1:
            self._serial += 1
            return Say(
                calls=[("create_file", {"path": f"toy/serial_{self._serial}.py", "content": "pass\n"})]
            )
        if request.turn == 2:
            return Say(
                calls=[toy.FIX_CALL if is_right(serial_of(request.results[0])) else ("list_files", {})]
            )
        return Say("Done.")
