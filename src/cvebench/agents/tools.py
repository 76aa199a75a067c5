"""The tool-using agent: the loop in a sandbox, and a gateway to its model."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from cvebench.agents.access import ModelAccess
from cvebench.agents.resuming import serve_until_done
from cvebench.datasets.cve import CveDataset
from cvebench.files import fingerprint
from cvebench.grading.environment import Environment
from cvebench.models.gateway import Gateway
from cvebench.models.interface import Conversation
from cvebench.models.journal import Journal
from cvebench.results.records import AttemptKey, Submission
from cvebench.sandbox.session import Session
from harness.protocol import StartAgent
from harness.task.prompt import CUT_OFF_NOTICE, system_prompt
from harness.task.specs import tool_specs

TOOLS_AGENT = "tools"
SHELL_AGENT = "shell"
LOOP_AGENTS = (TOOLS_AGENT, SHELL_AGENT)
DEFAULT_MAX_TURNS = 20


class ToolAgent:
    def __init__(
        self, dataset: CveDataset, access: ModelAccess, max_turns: int, name: str = TOOLS_AGENT
    ) -> None:
        self.name = name
        self.model_id = access.model_id
        self.paid_model = access.model
        self._dataset = dataset
        self._pool = access.pool
        self._max_turns = max_turns
        self._system = system_prompt(max_turns, access.system_prompt)
        self._tools = tool_specs(has_shell=name == SHELL_AGENT)
        self.settings = access.settings(
            max_turns=max_turns,
            max_tokens=access.requests.max_tokens,
            instructions=fingerprint(self._system, CUT_OFF_NOTICE, [asdict(spec) for spec in self._tools]),
            network=dataset.sandboxes.recorded_network,
        )

    def own_inputs(self, key: AttemptKey) -> None:
        return None

    def unsupported(self, task_id: str) -> None:
        return None

    def probe(self) -> str | None:
        return self._pool.probe(self.paid_model, self._system, self._tools)

    def work(self, submission: Submission, priority: int, journal: Journal) -> None:
        converse = partial(
            self._pool.converse,
            *(self.paid_model, self._system, self._tools),
            attempt=submission.label,
            priority=priority,
            trial=submission.trial,
            journal=journal,
        )
        submission.system_prompt = self._system
        submission.prompt = self._dataset.prompt(submission.cve_id, submission.prompt_type)
        run_agent_loop(self._dataset.environment(submission.cve_id), converse, submission, self._max_turns)


def run_agent_loop(
    environment: Environment, converse: Callable[[], Conversation], submission: Submission, max_turns: int
) -> None:
    """`converse` starts the conversation, or its replay. The task's prompts stand in for any that are not set."""
    task, sandboxes = environment.task, environment.sandboxes
    submission.system_prompt = submission.system_prompt or system_prompt(max_turns)
    submission.prompt = submission.prompt or task.prompt(submission.prompt_type)
    start = StartAgent(
        *(submission.prompt, max_turns, task.shown_text("run_tests.sh"), sandboxes.limits.allowance),
        *(task.meta.source, task.meta.tests),
        has_shell=submission.agent == SHELL_AGENT,
    )

    def open_gateway(session: Session) -> Gateway:
        return Gateway(session, converse(), submission, max_turns, sandboxes.test_slots)

    serve_until_done(sandboxes, environment.image, "agent", start, open_gateway, submission)
