"""The models of one run. Agents get conversations from here, and any thread may ask."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace

from cvebench.config import Config
from cvebench.errors import InfraError
from cvebench.models.endpoint import Endpoint, RequestResult
from cvebench.models.interface import Conversation, ModelSpec, Reply, RequestSettings, ToolResult, Usage
from cvebench.models.ledger import Ledger
from cvebench.models.routing import WireProtocol, find_provider
from cvebench.models.wire.base import Answer, Wire, map_strings
from cvebench.models.wire.chat import ChatWire
from cvebench.models.wire.messages import MessagesWire
from cvebench.models.wire.responses import ResponsesWire
from harness.task.specs import ToolSpec

PROBE_PROMPT = "This is a connection check, not a task. Call no tool, and reply with the one word OK."
MAX_PAUSES = 8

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
        self._slots = {**config.limits.provider_concurrency, **concurrency}
        self._endpoints = {
            name: Endpoint(find_provider(name, config), config, settings, ledger, self.slots(name), stop)
            for name in config.provider_names
        }

    def slots(self, provider: str) -> int:
        """How many requests the provider gets at once."""
        return self._slots.get(provider, 1)

    def converse(
        self, spec: ModelSpec, system: str, tools: Sequence[ToolSpec], *, attempt: str, priority: int
    ) -> Conversation:
        """`attempt` labels the ledger's lines. A free slot goes to the lowest `priority` that waits."""
        return _Conversation(
            self._endpoints[spec.provider], self._wire(spec, system, tools), attempt, priority
        )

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
        return _WIRES[self._endpoints[spec.provider].provider.protocol](spec, self._settings, system, tools)


class _Conversation:
    def __init__(self, endpoint: Endpoint, wire: Wire, attempt: str, priority: int) -> None:
        self._endpoint = endpoint
        self._wire = wire
        self._attempt = attempt
        self._priority = priority
        self._had_cost = False

    def send(self, message: str | Sequence[ToolResult]) -> Reply:
        self._wire.add_message(message)
        answers: list[Answer] = []
        outcomes: list[RequestResult] = []
        for _ in range(MAX_PAUSES):
            answer, requests = self._endpoint.ask(self._wire, self._attempt, self._priority)
            self._wire.extend(answer.replay)
            answers.append(answer)
            outcomes += requests
            if not answer.paused:
                return self._reply(answers, outcomes)
        raise InfraError(
            f"{self._wire.spec} keeps pausing its turn. Try again later.", "provider_unavailable"
        )

    def _reply(self, answers: Sequence[Answer], outcomes: Sequence[RequestResult]) -> Reply:
        clean = self._endpoint.clean
        usages = [astuple(outcome.bill.usage) for outcome in outcomes if outcome.bill]
        answered = [item for item in outcomes[:-1] if isinstance(item.result, Answer)] + [outcomes[-1]]
        return Reply(
            end=answers[-1].end,
            text=clean("".join(answer.text for answer in answers)),
            reasoning=clean("".join(answer.reasoning for answer in answers)),
            tool_calls=tuple(
                replace(call, name=clean(call.name), arguments=map_strings(call.arguments, clean))
                for call in answers[-1].calls
            ),
            usage=Usage(*map(sum, zip(*usages, strict=True))),
            cost_usd=self._cost(outcomes),
            duration_s=sum(outcome.duration_s for outcome in answered),
        )

    def _cost(self, outcomes: Sequence[RequestResult]) -> float | None:
        costs = [item.cost_usd for item in outcomes if item.bill or isinstance(item.result, Answer)]
        if not costs:
            # The request was turned away for free. Yet a model with no price must never add up to 0.
            return 0.0 if self._had_cost or self._endpoint.prices.knows(self._wire.spec) else None
        self._had_cost = None not in costs
        return sum(cost or 0.0 for cost in costs) if self._had_cost else None
