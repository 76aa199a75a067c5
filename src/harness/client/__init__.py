"""What the agent loop knows of a model. The host holds the keys and the message history."""

from typing import Protocol

from harness import pipe
from harness.protocol import CallReport, ModelReply, ModelRequest


class LLMClient(Protocol):
    def query(self, text: str | None) -> ModelReply:
        """Tell the model this text, or without one the results of its last calls, and get its reply."""

    def report(self, report: CallReport) -> None:
        """Hand over the result of the model's next call."""


class GatewayClient:
    def query(self, text: str | None) -> ModelReply:
        pipe.send(ModelRequest(text))
        return pipe.receive(ModelReply)

    def report(self, report: CallReport) -> None:
        pipe.send(report)
