"""From `--agent` and `--model` to agents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from cvebench.agents.access import ModelAccess
from cvebench.agents.control import ControlAgent
from cvebench.agents.interface import Agent
from cvebench.agents.outside.agent import (
    DEFAULT_MAX_REQUESTS,
    DEFAULT_TIMEOUT_S,
    OutsideAgent,
    OutsideProgram,
)
from cvebench.agents.outside.install import agent_recipe
from cvebench.agents.presets import PRESETS, Preset, route
from cvebench.agents.single_shot import Briefs, CveBriefs, SingleShotAgent
from cvebench.agents.tools import DEFAULT_MAX_TURNS, LOOP_AGENTS, TOOLS_AGENT, ToolAgent
from cvebench.config import AgentTable, Config
from cvebench.datasets.catalogue import UPSTREAMS
from cvebench.datasets.cve import CveDataset
from cvebench.datasets.interface import Dataset
from cvebench.errors import UsageError
from cvebench.models.interface import ModelSpec, RequestSettings
from cvebench.models.pool import ModelPool
from cvebench.models.routing import EFFORTS, has_key, parse_model
from cvebench.results.records import LABEL_MARK


def check_agent(dataset: str, agent: str | None, outside: Sequence[str]) -> None:
    """It needs no checkout, so nobody fetches a benchmark only to be refused."""
    if agent not in (None, *(known := [*LOOP_AGENTS, *outside, *PRESETS])):
        raise UsageError(f"Unknown agent '{agent}'. Pass --agent with one of: {', '.join(known)}.")
    if dataset not in UPSTREAMS:
        return
    if not UPSTREAMS[dataset].takes_single_shot:
        raise UsageError(
            f"{dataset} takes predictions only. Use: cve-bench eval --dataset {dataset} --predictions FILE"
        )
    if agent not in PRESETS:
        raise UsageError(
            f"{dataset} has no tool-using agent. Pass --agent with one of: {', '.join(PRESETS)}."
        )


@dataclass(frozen=True)
class AgentFactory:
    dataset: Dataset
    config: Config
    pool: ModelPool
    requests: RequestSettings
    max_turns: int | None = None
    timeout_s: float | None = None
    system_prompt: str | None = None
    label: str | None = None

    def make(
        self, agent: str | None, outside: AgentTable | None, models: Sequence[str] | None
    ) -> list[Agent]:
        """`outside` is the program of an agent that is not ours."""
        dataset, name = self.dataset, agent or TOOLS_AGENT
        if name in PRESETS:
            briefs = CveBriefs(dataset) if isinstance(dataset, CveDataset) else cast(Briefs, dataset)
            return self._single_shot_agents(briefs, PRESETS[name], models)
        assert isinstance(dataset, CveDataset)
        specs = dict.fromkeys(parse_model(text, self.config) for text in models or self._configured_models())
        if name != TOOLS_AGENT and any(spec.is_control for spec in specs):
            raise UsageError("Controls use the default agent's tools. Run them without --agent.")
        if outside is None:
            return [self._tool_agent(dataset, name, spec) for spec in specs]
        recipe = agent_recipe(name, outside, self.config)
        program = OutsideProgram(dataset, name, outside, recipe)
        limits = (self.max_turns or DEFAULT_MAX_REQUESTS, self.timeout_s or DEFAULT_TIMEOUT_S)
        return [OutsideAgent(program, self._access(spec), *limits) for spec in specs]

    def _tool_agent(self, dataset: CveDataset, name: str, spec: ModelSpec) -> Agent:
        if spec.is_control:
            return ControlAgent(dataset, spec.id)
        return ToolAgent(dataset, self._access(spec), self.max_turns or DEFAULT_MAX_TURNS, name)

    def _single_shot_agents(
        self, briefs: Briefs, preset: Preset, models: Sequence[str] | None
    ) -> list[Agent]:
        named = models or list(filter(None, [self.config.variable("GEH_VIBE_MODEL")]))
        specs = dict.fromkeys(route(preset, name, self.config) for name in named or [preset.default_model])
        return [SingleShotAgent(briefs, self._access(spec), is_default=not named) for spec in specs]

    def _access(self, spec: ModelSpec) -> ModelAccess:
        model_id = f"{spec}{LABEL_MARK}{self.label}" if self.label else str(spec)
        return ModelAccess(self.pool, self._with_effort(spec), self.requests, model_id, self.system_prompt)

    def _with_effort(self, spec: ModelSpec) -> ModelSpec:
        """These variables stand in for `--effort`, so like it they leave the model's name as it is."""
        variable = "GEH_VIBE_THINK_EFFORT" if spec.provider == "anthropic" else "GEH_VIBE_REASONING_EFFORT"
        effort = (self.config.variable(variable) or "").lower()
        if spec.effort or self.requests.effort or not effort:
            return spec
        if effort not in EFFORTS:
            raise UsageError(f"{variable} is '{effort}'. Set it to one of {', '.join(EFFORTS)}.")
        return replace(spec, effort=effort)

    def _configured_models(self) -> list[str]:
        specs = {name: parse_model(name, self.config) for name in self.config.models}
        usable = [
            name for name, spec in specs.items() if spec.is_control or has_key(spec.provider, self.config)
        ]
        if not usable:
            raise UsageError(
                "No configured model has its key set. Put one in .env (see .env.example), or try the controls, "
                "which need none: --model control:reference control:noop"
            )
        return usable
