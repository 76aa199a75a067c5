import subprocess
import sys

import pytest

from cvebench.errors import UsageError
from cvebench.models.interface import Usage
from cvebench.models.ledger import Ledger, LedgerLine

WRITER = """
import resource, signal, sys
from pathlib import Path
from cvebench.models.ledger import LedgerLine, Ledger
ledger = Ledger(Path(sys.argv[1]))
entry = LedgerLine(attempt="a", model="m", outcome="finished", usage=None, cost_usd=0.5)
"""


def entry(cost_usd):
    return LedgerLine(attempt="a", model="openai:m", outcome="finished", usage=Usage(1, 1), cost_usd=cost_usd)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run" / "ledger.jsonl"


def test_the_budget_caps_the_total_across_resumes(path):
    first = Ledger(path, budget_usd=1)
    assert (first.total_usd, path.parent.exists()) == (0, False)
    for cost in [0.1] * 9 + [None]:
        first.record(entry(cost))
    resumed = Ledger(path, budget_usd=1)
    assert not resumed.exhausted
    resumed.record(entry(0.1))
    assert resumed.exhausted and first.exhausted and not Ledger(path).exhausted


@pytest.mark.parametrize(("lost_bytes", "total"), [(30, 5), (1, 7)])
def test_a_kill_in_mid_line_costs_that_line_at_most(path, lost_bytes, total):
    for cost in (1, 2):
        Ledger(path).record(entry(cost))
    path.write_bytes(path.read_bytes()[:-lost_bytes])
    resumed = Ledger(path)
    resumed.record(entry(4))
    assert resumed.total_usd == Ledger(path).total_usd == total


def test_two_processes_share_a_file(path):
    watcher = Ledger(path)
    command = [sys.executable, "-c", WRITER + "for _ in range(200): ledger.record(entry)", path]
    assert [writer.wait() for writer in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    assert (watcher.total_usd, len(path.read_text().splitlines())) == (200, 400)


def test_entries_that_a_full_disk_turned_away_are_counted_and_written_later(path):
    steps = """
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
before = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (200, before[1]))
for _ in range(3): ledger.record(entry)
print(ledger.total_usd, ledger.write_problem)
resource.setrlimit(resource.RLIMIT_FSIZE, before)
ledger.record(entry)
print(ledger.total_usd, ledger.write_problem)
"""
    done = subprocess.run([sys.executable, "-c", WRITER + steps, path], capture_output=True, text=True)
    full, freed = done.stdout.splitlines()
    assert full.startswith("1.5 Cannot write")
    assert (freed, len(path.read_text().splitlines())) == ("2.0 None", 4)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "ledger.jsonl").write_text('{"schema_version": 2}\n')
    with pytest.raises(UsageError, match="newer cve-bench"):
        Ledger(tmp_path / "ledger.jsonl")
