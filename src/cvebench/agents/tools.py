"""The tool-using agent: the loop in a sandbox, and a gateway to its model."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from cvebench.datasets.cve import CveDataset
from cvebench.files import fingerprint
from cvebench.grading.environment import Environment
from cvebench.models.gateway import Gateway
from cvebench.models.interface import Conversation, ModelSpec, RequestSettings
from cvebench.models.journal import Journal
from cvebench.models.pool import ModelPool
from cvebench.results.records import AgentSettings, AttemptKey, Submission
from cvebench.sandbox.session import SandboxEnded, SandboxLost
from harness.protocol import StartAgent
from harness.task.prompt import CUT_OFF_NOTICE, system_prompt
from harness.task.specs import TOOL_SPECS

log = logging.getLogger(__name__)

TOOLS_AGENT = "tools"
DEFAULT_MAX_TURNS = 20
_LOSSES_AT_ONE_TURN = 2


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

    def work(self, submission: Submission, priority: int, journal: Journal) -> None:
        converse = partial(
            self._pool.converse,
            *(self.paid_model, self._system, TOOL_SPECS),
            attempt=submission.label,
            priority=priority,
            journal=journal,
        )
        run_agent_loop(self._dataset.environment(submission.cve_id), converse, submission, self._max_turns)


def run_agent_loop(
    environment: Environment, converse: Callable[[], Conversation], submission: Submission, max_turns: int
) -> None:
    """A sandbox that is lost is replaced, and `converse` starts the conversation's replay in the new one.

    The loss is the model's doing only if it comes twice at one turn, and nothing outside explains it.
    """
    task, sandboxes = environment.task, environment.sandboxes
    submission.system_prompt = system_prompt(max_turns)
    submission.prompt = task.prompt(submission.prompt_type)
    run_tests, allowance = task.shown_text("run_tests.sh"), sandboxes.limits.allowance
    start = StartAgent(submission.prompt, max_turns, run_tests, allowance, task.meta.source, task.meta.tests)
    losses: Counter[tuple[int, bool]] = Counter()
    while True:
        conversation = converse()
        with sandboxes.open(environment.image, "agent") as session:
            submission.turns, submission.model_duration_s = [], 0.0
            gateway = Gateway(session, conversation, submission, max_turns, sandboxes.test_slots)
            try:
                session.send(start)
                gateway.serve()
                return
            except SandboxEnded as error:
                could_be_models = isinstance(error, SandboxLost) and gateway.could_have_ended_its_sandbox
                losses[loss := (len(submission.turns), could_be_models)] += 1
                if losses[loss] < _LOSSES_AT_ONE_TURN:
                    log.info("%s goes on in a fresh sandbox. %s", submission.label, error)
                elif could_be_models:
                    gateway.submit("sandbox_died")
                    return
                else:
                    raise
