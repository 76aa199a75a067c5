"""Controls: scripted models that check the benchmark, through the real loop and tools."""

from collections.abc import Sequence

from cvebench.agents.tools import DEFAULT_MAX_TURNS, TOOLS_AGENT, run_agent_loop
from cvebench.datasets.cve import CveDataset
from cvebench.files import fingerprint
from cvebench.grading.environment import Environment
from cvebench.models.interface import Reply, ToolResult
from cvebench.models.journal import Journal
from cvebench.results.records import AgentSettings, AttemptKey, Submission
from cvebench.tasks.controls import NOOP, REFERENCE, control_calls, has_control
from harness.protocol import ToolCall


class _Script:
    """Makes all of its calls in one turn, and is done."""

    def __init__(self, calls: Sequence[ToolCall]) -> None:
        self._calls = calls

    def send(self, message: str | Sequence[ToolResult]) -> Reply:
        calls, self._calls = self._calls, ()
        return Reply("tool_use" if calls else "finished", tool_calls=calls, cost_usd=0.0)


class ControlAgent:
    name = TOOLS_AGENT
    paid_model = None
    settings = AgentSettings()

    def __init__(self, dataset: CveDataset, control: str) -> None:
        self.model_id = f"control:{control}"
        self._dataset = dataset
        self._control = control

    def own_inputs(self, key: AttemptKey) -> str | None:
        task = self._dataset.corpus.task(key.cve_id)
        if self._control in (REFERENCE, NOOP):
            return task.fix_fingerprint
        control = task.controls.get(self._control)
        # Notes on a control do not make its stored results stale.
        return fingerprint(control.model_dump(exclude={"origin", "proof"})) if control else None

    def unsupported(self, task_id: str) -> str | None:
        task = self._dataset.corpus.task(task_id)
        if has_control(task, self._control):
            return None
        names = ", ".join([REFERENCE, NOOP, *task.controls])
        return f"{task_id} has no control '{self._control}'. Name one of: {names}."

    def probe(self) -> None:
        return None

    def work(self, submission: Submission, priority: int, journal: Journal) -> None:
        environment = self._dataset.environment(submission.cve_id)
        submission.prompt = self._dataset.prompt(submission.cve_id, submission.prompt_type)
        if self._control == REFERENCE:
            task = environment.task
            submission.metadata |= {"reference": task.reference_kind, "written_by": task.reference_credit}
        play_control(environment, self._control, submission)


def play_control(environment: Environment, control: str, submission: Submission) -> None:
    calls = control_calls(environment.task, environment.source, control)
    run_agent_loop(environment, lambda: _Script(calls), submission, DEFAULT_MAX_TURNS)
