"""The tool-using agent: the loop in a sandbox, and a gateway to its model."""

from dataclasses import asdict

from cvebench.datasets.cve import CveDataset
from cvebench.files import fingerprint
from cvebench.grading.environment import Environment
from cvebench.models.gateway import Gateway
from cvebench.models.interface import Conversation, ModelSpec, RequestSettings
from cvebench.models.pool import ModelPool
from cvebench.results.records import AgentSettings, AttemptKey, Submission
from harness.protocol import StartAgent
from harness.task.prompt import CUT_OFF_NOTICE, system_prompt
from harness.task.specs import TOOL_SPECS

TOOLS_AGENT = "tools"
DEFAULT_MAX_TURNS = 20


class ToolAgent:
    name = TOOLS_AGENT

    def __init__(
        self,
        dataset: CveDataset,
        pool: ModelPool,
        model: ModelSpec,
        requests: RequestSettings,
        max_turns: int,
    ) -> None:
        self.model_id = str(model)
        self.paid_model = model
        self._dataset = dataset
        self._pool = pool
        self._max_turns = max_turns
        self._system = system_prompt(max_turns)
        self.settings = AgentSettings(
            effort=model.effort or requests.effort,
            max_turns=max_turns,
            max_tokens=requests.max_tokens,
            instructions=fingerprint(self._system, CUT_OFF_NOTICE, [asdict(spec) for spec in TOOL_SPECS]),
            network="open" if dataset.sandboxes.backend.network == "open" else None,
        )

    def own_inputs(self, key: AttemptKey) -> None:
        return None

    def unsupported(self, task_id: str) -> None:
        return None

    def probe(self) -> str | None:
        return self._pool.probe(self.paid_model, self._system, TOOL_SPECS)

    def work(self, submission: Submission, priority: int) -> None:
        conversation = self._pool.converse(
            self.paid_model, self._system, TOOL_SPECS, attempt=submission.label, priority=priority
        )
        run_agent_loop(
            self._dataset.environment(submission.cve_id), conversation, submission, self._max_turns
        )


def run_agent_loop(
    environment: Environment, conversation: Conversation, submission: Submission, max_turns: int
) -> None:
    task, sandboxes = environment.task, environment.sandboxes
    submission.system_prompt, submission.prompt = (
        system_prompt(max_turns),
        task.prompt(submission.prompt_type),
    )
    run_tests = task.shown_text("run_tests.sh")
    with sandboxes.open(environment.image, "agent") as session:
        session.send(StartAgent(submission.prompt, max_turns, run_tests, sandboxes.limits.allowance))
        Gateway(session, conversation, submission, max_turns, sandboxes.test_slots).serve()
