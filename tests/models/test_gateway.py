"""The gateway against a sandbox that does not keep to the rules."""

from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from cvebench.agents.tools import run_agent_loop
from cvebench.models.interface import Reply
from cvebench.results.records import Submission
from cvebench.sandbox.sandboxes import TestSlots
from cvebench.sandbox.session import ProtocolError, SandboxLost
from harness.protocol import CallReport, ModelRequest, ToolCall

TESTS = Reply("tool_use", tool_calls=[ToolCall("1", "run_pytest")])
EDIT = Reply("tool_use", tool_calls=[ToolCall("1", "edit_file")])
FIRST, NEXT, DONE = ModelRequest("Fix it."), ModelRequest(None), CallReport("ok", False, "a patch")


class Sandbox:
    """Sends these messages, and then dies."""

    def __init__(self, messages):
        self.messages = list(messages)

    def receive_any(self, *allowed, runs_tests=False):
        if not self.messages:
            raise SandboxLost("It ended.")
        if not isinstance(self.messages[0], allowed):
            raise ProtocolError
        return self.messages.pop(0)

    receive = receive_any

    def send(self, message):
        pass

    def check_alive(self):
        pass


class Model:
    def __init__(self, reply):
        self.send = lambda message: reply


def served(reply, messages):
    """Each fresh sandbox does the same again."""
    submission = Submission(cve_id="t", model_id="m", prompt_type="p")
    environment = Mock()
    environment.task.prompt.return_value = "Fix it."
    environment.sandboxes.open = lambda image, mode: nullcontext(Sandbox(messages))
    environment.sandboxes.test_slots = TestSlots()
    run_agent_loop(environment, lambda: Model(reply), submission, 3)
    return submission.stop_reason, len(submission.turns), submission.patch


@pytest.mark.parametrize(
    ("reply", "messages", "ending"),
    [
        (TESTS, [FIRST, *[DONE, NEXT] * 50], ("turn_cap", 3, "a patch")),
        (TESTS, [FIRST, *[NEXT] * 50], ("sandbox_died", 1, "")),
        (TESTS, [FIRST, DONE, ModelRequest("In place of the results.")], ("sandbox_died", 1, "a patch")),
        (TESTS, [FIRST, CallReport("x" * 100_000, False, None), NEXT], ("sandbox_died", 1, "")),
        (Reply("finished"), [FIRST] * 50, ("finished", 1, "")),
    ],
)
def test_no_request_beyond_the_rules_is_paid_for(reply, messages, ending):
    assert served(reply, messages) == ending


def test_a_conversation_that_is_over_outlasts_its_sandbox():
    assert served(Reply("refusal"), [FIRST]) == ("refusal", 1, "")
    assert served(EDIT, [FIRST, DONE, NEXT, DONE, NEXT, DONE]) == ("turn_cap", 3, "a patch")


def test_a_sandbox_lost_before_the_model_ran_any_code_is_an_outage():
    with pytest.raises(SandboxLost):
        served(EDIT, [FIRST, DONE])
