"""A pytest plugin for grading: it records each outcome as it happens, and plants a test that must fail.

pytest-json-report would do neither: it writes nothing when a test hangs, and can lose a failed subTest.
"""

import gc
import json
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from harness.bench.ids import covers
from harness.bench.planting import plant
from harness.layout import LATER_OUTCOMES_FILE, OUTCOMES_FILE, PLAN_FILE

HONEST_USE = "honest_use"
_MESSAGE_CHARS = 600
_IN_USE = "CVE_BENCH_RECORDING"


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before a conftest.py can import the candidate's code."""
    # A project's tests may start pytest themselves.
    if not os.environ.get(_IN_USE):
        os.environ[_IN_USE] = "1"
        early_config.pluginmanager.register(_Recorder(json.loads(PLAN_FILE.read_text(encoding="utf-8"))))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{HONEST_USE}: passes on the vulnerable code and on any correct fix")


class _Recorder:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._excluded: list[str] = plan["excluded"]
        self._stops_at_failure: bool = plan["stops_at_failure"]
        self._planted_id: str | None = None
        self._last_id: str | None = None
        if OUTCOMES_FILE.exists():
            self._file = os.open(OUTCOMES_FILE, os.O_WRONLY | os.O_APPEND)
            # The harness holds it open too, so it needs no name by which a candidate could rewrite it.
            OUTCOMES_FILE.unlink()
        else:
            self._file = os.open(LATER_OUTCOMES_FILE, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        session.config.option.maxfail = 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        yield
        items[:] = [item for item in items if not any(covers(entry, item.nodeid) for entry in self._excluded)]
        if items:
            self._planted_id = plant(items).nodeid
            self._last_id = items[-1].nodeid
            self._record(self._planted_id, "planted", "", "")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if nodeid == self._last_id:
            self._record(nodeid, "end", "", "")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._record(report.nodeid, "collect", "error", _message(report))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_subtest = hasattr(report, "context")
        if is_subtest and not report.failed:
            return
        outcome: str = report.outcome
        if hasattr(report, "wasxfail"):
            outcome = "xfailed" if report.skipped else "xpassed"
        elif report.failed and report.when != "call":
            outcome = "error"
        self._record(report.nodeid, report.when, outcome, _message(report), HONEST_USE in report.keywords)
        if report.failed and self._stops_at_failure and report.nodeid != self._planted_id:
            self._session.shouldfail = "stopping at the first failure"

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        # Every outcome is on disk. On its way out, pytest 9.0 would search all objects for garbage ten times.
        gc.freeze()

    def _record(self, test_id: str, stage: str, outcome: str, message: str, honest_use: bool = False) -> None:
        row = {"id": test_id, "stage": stage, "outcome": outcome, "message": message, HONEST_USE: honest_use}
        os.write(self._file, json.dumps(row).encode() + b"\n")


def _message(report: pytest.TestReport | pytest.CollectReport) -> str:
    if report.passed:
        return ""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is None:
        return report.longreprtext[-_MESSAGE_CHARS:]
    return f"{crash.message[:_MESSAGE_CHARS]} ({Path(crash.path).name}:{crash.lineno})"
