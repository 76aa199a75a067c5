"""What a user asks of a run. Each field means what the flag of its name does."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from cvebench.agents.choose import check_agent
from cvebench.agents.outside.programs import COMMAND_AGENT, check_own_name, outside_agents
from cvebench.config import AgentTable, Amount, Config, Count, Positive
from cvebench.datasets.catalogue import CVE
from cvebench.errors import UsageError
from cvebench.files import explain
from cvebench.models.interface import RequestSettings
from cvebench.models.routing import EFFORTS
from cvebench.wiring import values

Value = TypeVar("Value")


class RunOptions(BaseModel):
    """Of every command that writes results."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    dataset: str = CVE
    task: list[str] | None = None
    suite: list[str] | None = None
    limit: Count | None = None
    run_dir: Path | None = None
    run_id: str = ""
    concurrency: Count | None = None
    no_cache: bool = False
    semgrep_config: str | None = None
    checkout: Path | None = None
    allow_empty: bool = False
    allow_privileged: bool = False
    judge: list[str] = []


class ModelOptions(BaseModel):
    """Of a run that asks models. What is left out comes from a variable, `cve-bench.toml` or a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: list[str] | None = None
    agent: str | None = None
    prompt_type: list[str] | None = None
    trials: Count = 1
    shard: tuple[int, int] | None = None
    clean: bool = False
    rerun_stale: bool = False
    budget: Amount | None = None
    provider_concurrency: list[tuple[str, Count]] = []
    max_turns: Count | None = None
    effort: str | None = None
    max_tokens: Count | None = None
    http_timeout: Amount | None = None
    hard_timeout: Amount | None = None
    no_prompt_cache: bool = False
    agent_command: str | None = None
    agent_files: Path | None = None
    agent_timeout: Positive | None = None
    temperature: Amount | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**62)] | None = None
    system_prompt: Path | None = None
    label: str | None = None

    @model_validator(mode="after")
    def _check_effort(self) -> Self:
        if self.effort not in (None, *EFFORTS):
            raise ValueError(f"unknown effort '{self.effort}' (use one of {', '.join(EFFORTS)})")
        return self

    @field_validator("label")
    @classmethod
    def _check_label(cls, label: str | None) -> str | None:
        if label is not None and not re.fullmatch(r"[\w.+=-]{1,60}", label):
            raise ValueError("use up to 60 letters, digits and the signs . _ + = -")
        return label

    @property
    def agent_name(self) -> str | None:
        return self.agent or (None if self.agent_command is None else COMMAND_AGENT)

    def outside_agent(self, dataset: str, config: Config) -> AgentTable | None:
        """`None` for an agent of ours. Raises `UsageError` for flags that do not fit the agent."""
        known, name = outside_agents(config), self.agent_name
        if self.agent_command is not None and name:
            check_own_name(name)
            files = self.agent_files and str(self.agent_files)
            given = {"command": self.agent_command} | ({"files": files} if files else {})
            try:
                known[name] = AgentTable.model_validate((dict(known[name]) if name in known else {}) | given)
            except ValidationError as error:
                raise UsageError(f"--agent-command: {explain(error)}.") from error
        elif self.agent_files:
            raise UsageError("--agent-files goes with --agent-command. Pass that too.")
        check_agent(dataset, name, list(known))
        table = known.get(name or "")
        if table and self.max_tokens:
            raise UsageError(
                f"{name} sets its own output allowance. Leave out --max-tokens, or use [extras]."
            )
        if self.agent_timeout and not table:
            raise UsageError("--agent-timeout is for an outside agent. Leave it out, or pass --agent.")
        return table

    def requests(self, config: Config) -> RequestSettings:
        max_tokens = self.max_tokens or _variable(config, "GEH_VIBE_MAX_TOKENS", values.count)
        http_timeout_s = self.http_timeout or _variable(config, "GEH_VIBE_HTTP_TIMEOUT", values.amount)
        hard_timeout_s = self.hard_timeout
        if hard_timeout_s is None:
            hard_timeout_s = _variable(config, "GEH_VIBE_HARD_TIMEOUT", values.amount)
        is_cache_off = (config.variable("GEH_VIBE_PROMPT_CACHE") or "").lower() in ("0", "off", "no", "false")
        given: dict[str, Any] = {
            "effort": self.effort,
            "max_tokens": max_tokens or config.limits.max_tokens,
            "http_timeout_s": http_timeout_s or None,
            "hard_timeout_s": hard_timeout_s,
            "prompt_cache": not (self.no_prompt_cache or is_cache_off),
            "temperature": self.temperature,
            "top_p": self.top_p,
            "seed": self.seed,
        }
        return RequestSettings(**{name: value for name, value in given.items() if value is not None})

    def slots(self, config: Config) -> dict[str, int]:
        slots = dict(self.provider_concurrency)
        if unknown := slots.keys() - config.provider_names:
            known = ", ".join(config.provider_names)
            raise UsageError(
                f"--provider-concurrency names the unknown provider '{min(unknown)}'. Use: {known}."
            )
        return slots

    def budget_usd(self, config: Config) -> float | None:
        return config.limits.budget_usd if self.budget is None else self.budget

    def own_share(self, task_ids: list[str], config: Config) -> list[str]:
        """This shard's tasks."""
        first, step = self.shard or _variable(config, "GEH_VIBE_SHARD", values.shard) or (0, 1)
        return task_ids[first::step]


def _variable(config: Config, name: str, parse: Callable[[str], Value]) -> Value | None:
    """One that stands in for a flag, and is read as that flag is."""
    try:
        return parse(text) if (text := config.variable(name)) else None
    except ArgumentTypeError as error:
        raise UsageError(f"{name}: {error}.") from error
