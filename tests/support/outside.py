"""Running the small outside agent on the toy task."""

import shlex
from pathlib import Path

from cvebench.config import AgentTable
from tests.support import toy
from tests.support.provider_server import Say

AGENT_FILE = Path(__file__).with_name("small_agent.py")
COMMAND = "python /opt/agent/small_agent.py"
FIX = f"printf %s {shlex.quote(toy.FIXED)} >{toy.SOURCE}"


def table(options="", **fields):
    given = {"command": f"{COMMAND} {options}", "files": str(AGENT_FILE), "redistributable": True}
    return AgentTable(**given | fields)


def bash(command, **reply):
    return Say(calls=[("bash", {"command": command})], **reply)


def outputs(result):
    return [use.result for turn in result.turns for use in turn.tool_calls_and_results]
