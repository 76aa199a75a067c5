"""A pool of models whose every provider is a scripted server."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from cvebench.config import Config
from cvebench.models.interface import RequestSettings
from cvebench.models.ledger import Ledger, LedgerLine
from cvebench.models.pool import ModelPool
from cvebench.models.routing import parse_model
from harness.task.specs import ToolSpec
from tests.support.provider_server import ProviderServer

TOOLS = [
    ToolSpec("read_file", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
]
QUICK_RETRIES = {"tries": 3, "first_wait_s": 0.001}


@dataclass
class Rig:
    server: ProviderServer
    config: Config
    pool: ModelPool
    ledger: Ledger
    stop: threading.Event

    def spec(self, model):
        return parse_model(model, self.config)

    def converse(self, model, priority=0, tools=TOOLS):
        return self.pool.converse(self.spec(model), "Be brief.", tools, attempt="a1", priority=priority)

    def probe(self, model):
        return self.pool.probe(self.spec(model), "Be brief.", TOOLS)

    def stopped(self, model):
        return self.pool.stopped(self.spec(model))

    def entries(self):
        return [LedgerLine.model_validate_json(line) for line in self.ledger.path.read_text().splitlines()]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """Starts a scripted server, and a pool whose every provider is that server."""
    with ExitStack() as stack:

        def start(script, *, budget=None, slots=None, env=None, config=None, **settings):
            server = stack.enter_context(ProviderServer(script))
            for name, value in (server.env() | (env or {})).items():
                monkeypatch.setenv(name, value)
            config = Config.model_validate({"retry": QUICK_RETRIES} | (config or {}))
            ledger, stop = Ledger(tmp_path / "ledger.jsonl", budget), threading.Event()
            pool = ModelPool(config, RequestSettings(**settings), ledger, slots or {}, stop)
            stack.callback(pool.close)
            stack.callback(stop.set)
            return Rig(server, config, pool, ledger, stop)

        yield start
