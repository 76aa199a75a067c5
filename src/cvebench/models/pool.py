"""The models of one run. Agents get conversations from here, and any thread may ask."""

import threading
from collections.abc import Mapping, Sequence

from cvebench.config import Config
from cvebench.models.conversation import ModelConversation
from cvebench.models.endpoint import Endpoint
from cvebench.models.interface import Conversation, ModelSpec, RequestSettings
from cvebench.models.journal import Journal
from cvebench.models.ledger import Ledger
from cvebench.models.routing import WireProtocol, find_provider
from cvebench.models.wire.base import Wire
from cvebench.models.wire.chat import ChatWire
from cvebench.models.wire.messages import MessagesWire
from cvebench.models.wire.responses import ResponsesWire
from harness.task.specs import ToolSpec

PROBE_PROMPT = "This is a connection check, not a task. Call no tool, and reply with the one word OK."

_WIRES: dict[WireProtocol, type[Wire]] = {
    "messages": MessagesWire,
    "responses": ResponsesWire,
    "chat": ChatWire,
}


class ModelPool:
    def __init__(
        self,
        config: Config,
        settings: RequestSettings,
        ledger: Ledger,
        concurrency: Mapping[str, int],
        stop: threading.Event,
    ) -> None:
        self._settings = settings
        self._refused_options: dict[ModelSpec, set[str]] = {}
        self._slots = {**config.limits.provider_concurrency, **concurrency}
        self._endpoints = {
            name: Endpoint(find_provider(name, config), config, settings, ledger, self.slots(name), stop)
            for name in config.provider_names
        }

    def slots(self, provider: str) -> int:
        """How many requests the provider gets at once."""
        return self._slots.get(provider, 1)

    def converse(
        self,
        spec: ModelSpec,
        system: str,
        tools: Sequence[ToolSpec],
        *,
        attempt: str,
        priority: int,
        journal: Journal | None = None,
    ) -> Conversation:
        """`attempt` labels the ledger's lines. A free slot goes to the lowest `priority` that waits."""
        wire = self._wire(spec, system, tools)
        return ModelConversation(self._endpoints[spec.provider], wire, attempt, priority, journal)

    def probe(self, spec: ModelSpec, system: str, tools: Sequence[ToolSpec]) -> str | None:
        """Send one tiny request, and return what is wrong with the set-up, if anything."""
        if spec.is_control:
            return None
        wire = self._wire(spec, system, tools)
        wire.add_message(PROBE_PROMPT)
        return self._endpoints[spec.provider].probe(wire)

    def stopped(self, spec: ModelSpec) -> str | None:
        """Why this model takes no more requests in this run."""
        return None if spec.is_control else self._endpoints[spec.provider].stopped(spec)

    def waits(self) -> dict[str, float]:
        """Seconds of back-off left, for each provider that has some."""
        return {
            name: wait_s
            for name, endpoint in self._endpoints.items()
            if (wait_s := endpoint.request_slots.wait_s)
        }

    def close(self) -> None:
        """Close idle connections."""
        for endpoint in self._endpoints.values():
            endpoint.close()

    def _wire(self, spec: ModelSpec, system: str, tools: Sequence[ToolSpec]) -> Wire:
        kind = _WIRES[self._endpoints[spec.provider].provider.protocol]
        return kind(spec, self._settings, system, tools, self._refused_options.setdefault(spec, set()))
