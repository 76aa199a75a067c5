"""The scripted attempt through our own runner, and the floor beneath it."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import count

from benchmarks import workload
from benchmarks.figures import require, seconds
from cvebench.agents.control import ControlAgent
from cvebench.agents.tools import run_agent_loop
from cvebench.config import Config
from cvebench.datasets.cve import CveDataset
from cvebench.grading.grader import Grader
from cvebench.models.interface import Reply, RequestSettings, ToolResult
from cvebench.models.journal import Journal
from cvebench.models.ledger import Ledger
from cvebench.models.pool import ModelPool
from cvebench.results.index import read_result
from cvebench.results.records import Submission
from cvebench.results.store import RunFolder
from cvebench.runner.plan import Scope, make_plan
from cvebench.runner.run import Run
from cvebench.sandbox.docker.engine import connect
from cvebench.sandbox.interface import Backend
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.tasks.corpus import Corpus
from harness.protocol import ToolCall
from tests.support.bench import Bench


class _Script:
    """One call a turn and no HTTP, as the peers' scripted models have it."""

    def __init__(self) -> None:
        self._calls = (ToolCall(f"call_{n}", *call) for n, call in enumerate(workload.TOOL_CALLS))

    def send(self, message: str | Sequence[ToolResult]) -> Reply:
        return Reply("tool_use", tool_calls=[next(self._calls)], cost_usd=0.0)


class _ScriptedAgent(ControlAgent):
    def work(self, submission: Submission, priority: int, journal: Journal) -> None:
        run_agent_loop(self._dataset.environment(submission.cve_id), _Script, submission, workload.TURNS)


class OurRunner:
    def __init__(self, bench: Bench, backend: Backend) -> None:
        self.dataset = CveDataset(Corpus(bench.tasks_dir, bench.cache_dir), Sandboxes(backend))
        self.dataset.prepare(workload.TASK_ID)
        self._folders = (RunFolder(bench.run_dir / f"{backend.name}-{number}") for number in count())

    def attempt(self) -> float:
        """From the plan to the stored result: the agent's sandbox, a fresh one for grading, both sets of tests."""
        folder, config, sandboxes = next(self._folders), Config(), self.dataset.sandboxes
        scope = Scope([workload.TASK_ID], ["advisory"], [_ScriptedAgent(self.dataset, "reference")])
        ledger = Ledger(folder.ledger_path)
        with closing(ModelPool(config, RequestSettings(), ledger, {}, sandboxes.stop)) as pool:
            run = Run(
                self.dataset,
                Grader(self.dataset),
                folder,
                config,
                pool,
                ledger,
                sandboxes.stop,
                sandboxes.test_slots.count,
            )
            plan = make_plan(self.dataset, run.grader, scope.attempts(self.dataset), folder)
            duration_s = seconds(lambda: run.carry_out(plan, set(), lambda _: None))
        _wait_for_removals()
        (result,) = (read_result(folder.path / row.file) for row in folder.list_results().rows)
        answered = [use for turn in result.turns for use in turn.tool_calls_and_results if not use.is_error]
        require(result.solved, f"The fix did not pass: {result.failure_reason} {result.failure_detail}")
        require(len(answered) == workload.TURNS, f"Only {len(answered)} tool calls worked.")
        return duration_s


def _wait_for_removals() -> None:
    """Containers are removed in the background, which must not slow the next measurement."""
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()


def floor(image: str) -> float:
    """Two bare containers through the engine's API. One does nothing, and one runs pytest once."""
    containers = []
    with connect() as api:
        host_config = api.create_host_config(network_mode="none")
        started = time.perf_counter()
        try:
            for command in (["true"], ["python", "-m", "pytest", "-q", workload.REGRESSION_TESTS]):
                containers.append(api.create_container(image, command, host_config=host_config)["Id"])
                api.start(containers[-1])
            require(api.wait(containers[-1])["StatusCode"] == 0, "The floor's test did not pass.")
            return time.perf_counter() - started
        finally:
            for container in containers:
                api.remove_container(container, force=True)
