"""An outside agent: its command in a sandbox, and a gateway that relays its requests."""

import logging
from dataclasses import replace
from functools import cached_property

from pydantic import BaseModel

from cvebench.agents.access import ModelAccess
from cvebench.agents.resuming import serve_until_done
from cvebench.cache import Records
from cvebench.config import AgentTable
from cvebench.datasets.cve import CveDataset
from cvebench.errors import UnsupportedError, UsageError
from cvebench.files import fingerprint
from cvebench.grading.environment import Environment
from cvebench.grading.leaks import find_leaks
from cvebench.models.journal import Journal
from cvebench.models.relay.gateway import OutsideGateway
from cvebench.models.relay.relay import API_NAMES
from cvebench.models.relay.replay import Replay
from cvebench.results.records import AttemptKey, Submission
from cvebench.sandbox.interface import Image, Recipe
from cvebench.sandbox.session import Session
from harness.protocol import Allowance, StartOutside
from harness.task.prompt import OUTSIDE_INSTRUCTIONS, system_prompt
from harness.task.specs import TOOL_SPECS

log = logging.getLogger(__name__)

DEFAULT_MAX_REQUESTS = 100
DEFAULT_TIMEOUT_S = 3600.0


class _LeakCheck(BaseModel):
    agent_image: str
    found: list[str]


class OutsideProgram:
    """The agent itself, which all of a run's models share."""

    def __init__(self, dataset: CveDataset, name: str, table: AgentTable, recipe: Recipe | None) -> None:
        self.dataset = dataset
        self.name = name
        self.table = table
        self.fingerprint = fingerprint(table.command, table.env, recipe and recipe.fingerprint)
        self._recipe = recipe
        self._leak_checks = Records(dataset.corpus.cache_dir, "agent-leaks")

    @cached_property
    def image(self) -> Image | None:
        if self._recipe is None:
            return None
        log.info("Installing %s, unless it is up to date.", self.name)
        return self.dataset.sandboxes.backend.build(self._recipe)

    def known_leak(self, task_id: str) -> str | None:
        check = self._leak_checks.get(self._leak_key(task_id), _LeakCheck) if self._recipe else None
        if not (check and check.found):
            return None
        return (
            f"{self.name} would give away the fix of {task_id}: {check.found[0]}. Use another agent for it."
        )

    def sandbox_image(self, environment: Environment) -> Image:
        """Raises `UnsupportedError` if the model's shell could find the fix among the agent's files."""
        if self.image is None:
            return environment.image
        key = self._leak_key(environment.task.id)
        check = self._leak_checks.get(key, _LeakCheck)
        if check is None or check.agent_image != self.image.id:
            found = find_leaks(environment, self.image)
            self._leak_checks.put(key, _LeakCheck(agent_image=self.image.id, found=found))
        if leak := self.known_leak(environment.task.id):
            raise UnsupportedError(leak)
        return replace(environment.image, agent=self.image.id)

    def _leak_key(self, task_id: str) -> str:
        content = self.dataset.corpus.task(task_id).content_hash
        return fingerprint(self._recipe and self._recipe.fingerprint, task_id, content)


class OutsideAgent:
    def __init__(
        self, program: OutsideProgram, access: ModelAccess, max_requests: int, timeout_s: float
    ) -> None:
        self.name = program.name
        self.model_id = access.model_id
        self.paid_model = access.model
        self._program = program
        self._pool = access.pool
        self._max_requests = max_requests
        self._timeout_s = timeout_s
        self._instructions = system_prompt(max_requests, access.system_prompt or OUTSIDE_INSTRUCTIONS)
        self._protocol = self._shared_protocol()
        self.settings = access.settings(
            max_turns=max_requests,
            instructions=fingerprint(self._instructions, program.fingerprint),
            network=program.dataset.sandboxes.recorded_network,
            agent_version=program.table.version or program.fingerprint[:8],
            agent_timeout_s=timeout_s,
        )

    def own_inputs(self, key: AttemptKey) -> None:
        return None

    def unsupported(self, task_id: str) -> str | None:
        return self._program.known_leak(task_id)

    def probe(self) -> str | None:
        return self._pool.probe(self.paid_model, self._instructions, TOOL_SPECS)

    def install(self) -> None:
        _ = self._program.image

    def work(self, submission: Submission, priority: int, journal: Journal) -> None:
        dataset, table = self._program.dataset, self._program.table
        sandboxes = dataset.sandboxes
        image = self._program.sandbox_image(dataset.environment(submission.cve_id))
        task_prompt = dataset.prompt(submission.cve_id, submission.prompt_type)
        submission.prompt = f"{self._instructions.rstrip()}\n\n{task_prompt}"
        submission.metadata |= {"agent_command": table.command}
        variables = table.env | {"MODEL": self.paid_model.id, "MODEL_PROTOCOL": self._protocol}
        allowance = Allowance(self._timeout_s, sandboxes.limits.memory_mb)

        def open_gateway(session: Session) -> OutsideGateway:
            relay = self._pool.relay(
                self.paid_model, attempt=submission.label, priority=priority, trial=submission.trial
            )
            return OutsideGateway(
                session, relay, Replay(journal), submission, self._max_requests, sandboxes.test_slots
            )

        start = StartOutside(table.command, submission.prompt, variables, allowance)
        serve_until_done(sandboxes, image, "outside", start, open_gateway, submission)

    def _shared_protocol(self) -> str:
        own, provider = self._program.table.protocols, self._pool.provider(self.paid_model)
        if shared := [protocol for protocol in provider.protocols if protocol in own]:
            return shared[0]
        remedy = {"messages": "anthropic", "responses": "openai", "chat": "local"}[own[0]]
        raise UsageError(
            f"{self.name} speaks {' or '.join(API_NAMES[one] for one in own)}, and {self.paid_model} is served by "
            f"{API_NAMES[provider.protocol]}. Name a model of {remedy}; {remedy.upper()}_BASE_URL can lead to any "
            "server with that API."
        )
