"""From `--agent` and `--model` to agents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from cvebench.agents.control import ControlAgent
from cvebench.agents.interface import Agent
from cvebench.agents.presets import PRESETS, Preset, route
from cvebench.agents.single_shot import Briefs, CveBriefs, SingleShotAgent
from cvebench.agents.tools import TOOLS_AGENT, ToolAgent
from cvebench.config import Config
from cvebench.datasets.catalogue import UPSTREAMS
from cvebench.datasets.cve import CveDataset
from cvebench.datasets.interface import Dataset
from cvebench.errors import UsageError
from cvebench.models.interface import ModelSpec, RequestSettings
from cvebench.models.pool import ModelPool
from cvebench.models.routing import EFFORTS, has_key, parse_model


def check_agent(dataset: str, agent: str | None) -> None:
    """It needs no checkout, so nobody fetches a benchmark only to be refused."""
    if agent not in (None, TOOLS_AGENT, *PRESETS):
        raise UsageError(
            f"Unknown agent '{agent}'. Pass --agent with one of: {', '.join([TOOLS_AGENT, *PRESETS])}."
        )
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
    max_turns: int

    def make(self, agent: str | None, models: Sequence[str] | None) -> list[Agent]:
        dataset = self.dataset
        check_agent(dataset.name, agent)
        if agent in PRESETS:
            briefs = CveBriefs(dataset) if isinstance(dataset, CveDataset) else cast(Briefs, dataset)
            return self._single_shot_agents(briefs, PRESETS[agent], models)
        specs = dict.fromkeys(parse_model(name, self.config) for name in models or self._configured_models())
        return [self._tool_agent(cast(CveDataset, dataset), spec) for spec in specs]

    def _tool_agent(self, dataset: CveDataset, spec: ModelSpec) -> Agent:
        if spec.is_control:
            return ControlAgent(dataset, spec.id)
        agent = ToolAgent(dataset, self.pool, self._with_effort(spec), self.requests, self.max_turns)
        agent.model_id = str(spec)
        return agent

    def _single_shot_agents(
        self, briefs: Briefs, preset: Preset, models: Sequence[str] | None
    ) -> list[Agent]:
        named = models or list(filter(None, [self.config.variable("GEH_VIBE_MODEL")]))
        agents: list[Agent] = []
        for spec in dict.fromkeys(
            route(preset, name, self.config) for name in named or [preset.default_model]
        ):
            agent = SingleShotAgent(
                briefs, self.pool, self._with_effort(spec), self.requests, is_default=not named
            )
            agent.model_id = str(spec)
            agents.append(agent)
        return agents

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
