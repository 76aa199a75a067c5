"""From an outside agent's name to its program."""

import re
import tomllib
from functools import cache
from pathlib import Path

from cvebench.agents.presets import PRESETS
from cvebench.agents.tools import LOOP_AGENTS
from cvebench.config import CONFIG_FILE, AgentTable, Config
from cvebench.errors import UsageError
from cvebench.results.records import PREDICTIONS_AGENT

COMMAND_AGENT = "command"
"""The name of one that is given only by `--agent-command`."""
_HERE = Path(__file__).parent
_NAME = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*")
_MAX_NAME_CHARS = 60


@cache
def built_in_agents() -> dict[str, AgentTable]:
    agents = Config.model_validate(
        tomllib.loads((_HERE / "built_in.toml").read_text(encoding="utf-8"))
    ).agents
    return {
        name: table.model_copy(update={"lock_file": table.lock_file and str(_HERE / table.lock_file)})
        for name, table in agents.items()
    }


def outside_agents(config: Config) -> dict[str, AgentTable]:
    for name in config.agents:
        check_own_name(name, f"{CONFIG_FILE}: ")
    return built_in_agents() | config.agents


def check_own_name(name: str, where: str = "") -> None:
    if name in (*LOOP_AGENTS, *PRESETS, *built_in_agents(), PREDICTIONS_AGENT):
        raise UsageError(f"{where}'{name}' names a built-in agent. Give yours another name.")
    if not _NAME.fullmatch(name) or len(name) > _MAX_NAME_CHARS:
        raise UsageError(
            f"{where}'{name}' cannot name an agent. Use up to {_MAX_NAME_CHARS} lower-case letters and digits, "
            "joined by '-', '_' or '.'."
        )
