"""The agent loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.client import LLMClient
from harness.protocol import LoopEnd, ModelReply, ToolCall
from harness.task.prompt import CUT_OFF_NOTICE, MALFORMED_CALL_NOTICE
from harness.task.toolbox import Toolbox

MAX_TEST_RUNS_A_TURN = 5
_NOTICES = {"max_tokens": CUT_OFF_NOTICE, "malformed_call": MALFORMED_CALL_NOTICE}


@dataclass
class Agent:
    client: LLMClient
    toolbox: Toolbox
    max_turns: int

    def run(self, prompt: str) -> LoopEnd:
        text: str | None = prompt
        for _ in range(self.max_turns):
            reply = self.client.query(text)
            if reason := reason_to_stop(reply):
                return reason
            for call in _within_limits(reply.tool_calls):
                self.client.report(self.toolbox.run(call))
            text = None if reply.tool_calls else _NOTICES[reply.end]
        return "turn_cap"


def reason_to_stop(reply: ModelReply) -> LoopEnd | None:
    if reply.end == "refusal" or reply.end == "context_full":
        return reply.end
    return None if reply.tool_calls or reply.end in _NOTICES else "finished"


def _within_limits(calls: Sequence[ToolCall]) -> Iterator[ToolCall]:
    test_runs = 0
    for call in calls:
        test_runs += call.name == "run_pytest"
        if call.name == "run_pytest" and test_runs > MAX_TEST_RUNS_A_TURN:
            yield replace(call, error=f"A turn can run pytest at most {MAX_TEST_RUNS_A_TURN} times.")
        else:
            yield call
