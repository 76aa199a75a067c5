"""The models of one run. Agents get conversations from here, and any thread may ask."""

import logging
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

from cvebench.config import Config, ModelExtras, WireProtocol
from cvebench.errors import UsageError
from cvebench.models.conversation import ModelConversation
from cvebench.models.endpoint import Endpoint
from cvebench.models.interface import Conversation, ModelSpec, RequestSettings
from cvebench.models.journal import Journal
from cvebench.models.ledger import Ledger
from cvebench.models.relay.relay import Relay
from cvebench.models.routing import Provider, find_provider
from cvebench.models.wire.base import Wire
from cvebench.models.wire.chat import ChatWire
from cvebench.models.wire.messages import MessagesWire
from cvebench.models.wire.responses import ResponsesWire
from cvebench.results.records import AgentSettings
from harness.task.specs import ToolSpec

log = logging.getLogger(__name__)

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
        self._config = config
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

    def provider(self, spec: ModelSpec) -> Provider:
        return self._endpoints[spec.provider].provider

    def recorded_settings(self, spec: ModelSpec) -> AgentSettings:
        """Those that every agent's requests share. Raises `UsageError` for one that cannot be sent."""
        chosen, extras = self._settings, self._extras(spec)
        if chosen.seed is not None and self.provider(spec).protocol != "chat":
            raise UsageError(f"The API of {spec.provider} takes no seed. Leave out --seed.")
        for name in chosen.sampling:
            if name in extras.body:
                flag = f"--{name.replace('_', '-')}"
                raise UsageError(f"Both {flag} and the extras of {spec.table_key} set {name}. Remove one.")
        if spec.table_key not in self._config.extras:
            for similar in get_close_matches(spec.table_key, self._config.extras, n=1, cutoff=0.7):
                log.warning("The extras of %s are not sent to %s, which has none.", similar, spec.table_key)
        return AgentSettings(
            effort=spec.effort or chosen.effort,
            **chosen.sampling,
            extra_body=extras.body or None,
            extra_headers=tuple(sorted(map(str.lower, self._config.extra_headers(spec.table_key)))) or None,
        )

    def converse(
        self,
        spec: ModelSpec,
        system: str,
        tools: Sequence[ToolSpec],
        *,
        attempt: str,
        priority: int,
        trial: int = 1,
        journal: Journal | None = None,
    ) -> Conversation:
        """`attempt` labels the ledger's lines. A free slot goes to the lowest `priority` that waits."""
        wire = self._wire(spec, system, tools, trial=trial)
        return ModelConversation(self._endpoints[spec.provider], wire, attempt, priority, journal)

    def relay(self, spec: ModelSpec, *, attempt: str, priority: int, trial: int = 1) -> Relay:
        """For an outside agent."""
        make_wire = partial(self._wire, spec, "", (), trial=trial)
        return Relay(
            self._endpoints[spec.provider], make_wire, self.provider(spec).protocols, attempt, priority
        )

    def judge(self, spec: ModelSpec, *, attempt: str) -> Relay:
        """For another benchmark's grader. The run's effort and sampling are not for it."""
        make_wire = partial(self._wire, spec, "", (), settings=RequestSettings())
        # Anthropic has Chat Completions too, though without all that an agent needs.
        return Relay(self._endpoints[spec.provider], make_wire, ("chat",), attempt, priority=-1)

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

    def _wire(
        self,
        spec: ModelSpec,
        system: str,
        tools: Sequence[ToolSpec],
        protocol: WireProtocol | None = None,
        *,
        trial: int = 1,
        settings: RequestSettings | None = None,
    ) -> Wire:
        settings = settings or self._settings
        if settings.seed is not None:
            settings = replace(settings, seed=settings.seed + trial - 1)
        kind = _WIRES[protocol or self.provider(spec).protocol]
        wire = kind(spec, settings, system, tools, self._refused_options.setdefault(spec, set()))
        wire.extra_body, wire.headers = self._extras(spec).body, self._config.extra_headers(spec.table_key)
        return wire

    def _extras(self, spec: ModelSpec) -> ModelExtras:
        return self._config.extras.get(spec.table_key, ModelExtras())
