"""A run inside the test's own process, for tests that must reach between the runner and its back end."""

from cvebench.agents.choose import AgentFactory
from cvebench.config import Config, Price, Retry
from cvebench.grading.grader import Grader
from cvebench.models.interface import RequestSettings
from cvebench.models.ledger import Ledger
from cvebench.models.pool import ModelPool
from cvebench.results.index import read_result
from cvebench.results.store import RunFolder
from cvebench.runner.plan import Scope, make_plan
from cvebench.runner.run import Run
from tests.support import toy
from tests.support.provider_server import ProviderServer

CONFIG = Config(
    retry=Retry(first_wait_s=0.01, max_wait_s=0.05, tries=3),
    prices={
        f"{name}:priced": Price(input_per_mtok=10_000, output_per_mtok=0)
        for name in ("local", "openai", "anthropic")
    },
)
"""A reply of a model named `priced` costs a dollar."""


class Scripted:
    def __init__(self, folder, monkeypatch):
        self.folder = RunFolder(folder)
        self.server = None
        self._monkeypatch = monkeypatch

    def run(
        self,
        dataset,
        script,
        models=("local:scripted",),
        *,
        trials=1,
        max_turns=20,
        on_ended=None,
        agent=None,
        outside=None,
        timeout_s=None,
        budget=None,
        rerun_stale=False,
        **settings,
    ):
        """Returns the whole results, by model and trial."""
        with ProviderServer(script) as self.server:
            for name, value in self.server.env().items():
                self._monkeypatch.setenv(name, value)
            stop, requests = dataset.sandboxes.stop, RequestSettings(**settings)
            ledger = Ledger(self.folder.ledger_path, budget)
            self.pool = pool = ModelPool(CONFIG, requests, ledger, {}, stop)
            agents = AgentFactory(dataset, CONFIG, pool, requests, max_turns, timeout_s).make(
                agent, outside, models
            )
            scope = Scope([toy.TASK_ID], ["advisory"], agents, trials)
            plan = make_plan(
                dataset, Grader(dataset), scope.attempts(dataset), self.folder, rerun_stale=rerun_stale
            )
            run = Run(
                dataset,
                Grader(dataset),
                self.folder,
                CONFIG,
                pool,
                ledger,
                stop,
                dataset.sandboxes.test_slots.count,
            )
            dataset.environment(toy.TASK_ID)
            self.outcome = run.carry_out(plan, set(), on_ended or (lambda _: None))
            pool.close()
        assert self.server.refusals == []
        rows = sorted(self.outcome.rows, key=lambda row: (row.model_id, row.trial))
        return [read_result(self.folder.path / row.file) for row in rows]


class Meddling:
    """A real back end, with `on_start(mode, start)` standing between it and each new sandbox."""

    def __init__(self, backend, on_start):
        self._backend = backend
        self._on_start = on_start

    def __getattr__(self, name):
        return getattr(self._backend, name)

    def start(self, image, mode, limits):
        return self._on_start(mode, lambda: self._backend.start(image, mode, limits))
