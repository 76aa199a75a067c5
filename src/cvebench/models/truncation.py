"""Noticing a server that silently drops old messages when its context is full, as Ollama does."""

from cvebench.models.interface import ToolResult, Usage
from cvebench.models.wire.base import Wire

ADVICE = (
    "The server's count of prompt tokens stopped growing with the conversation, so it seems to drop old "
    "messages. Enlarge its context (for Ollama, set OLLAMA_CONTEXT_LENGTH=65536 and restart it), and run "
    "again with --rerun-stale."
)

_SMALLEST_WINDOW_TOKENS = 1500
"""A count that stays below every real window is a placeholder."""
_LEAST_GROWTH_CHARS = 400
_LEAST_CHARS_A_TOKEN = 3
"""With fewer, the reported count is enough for all that was sent."""


class TruncationWatch:
    """It counts only what the model is told, since servers may leave its earlier reasoning out."""

    def __init__(self, wire: Wire) -> None:
        self._told_chars = len(wire.system) + sum(len(repr(tool)) for tool in wire.tools)
        self._most_tokens = 0
        self._chars_at_most = 0

    def add(self, message: str | list[ToolResult]) -> None:
        texts = [message] if isinstance(message, str) else [result.output for result in message]
        self._told_chars += sum(map(len, texts))

    def is_truncated(self, usage: Usage) -> bool:
        """Call it once for each reply."""
        if usage.input_tokens > self._most_tokens:
            self._most_tokens, self._chars_at_most = usage.input_tokens, self._told_chars
            return False
        return (
            usage.input_tokens > 0
            and self._most_tokens >= _SMALLEST_WINDOW_TOKENS
            and self._told_chars - self._chars_at_most >= _LEAST_GROWTH_CHARS
            and self._told_chars > _LEAST_CHARS_A_TOKEN * self._most_tokens
        )
