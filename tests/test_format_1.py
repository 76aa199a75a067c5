"""What commit 32b9dbd stored keeps working. That commit made the run folder in data/format1: never remake it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from cvebench.api import Benchmark, load_results
from tests.support import toy
from tests.support.bench import Bench
from tests.support.provider_server import ProviderServer, Say

STORED = Path(__file__).with_name("data") / "format1"


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    # In git the names have no colon, so that Windows can check them out.
    for file in list(tmp_path.rglob("*%3A*")):
        file.rename(file.with_name(file.name.replace("%3A", ":")))
    toy.git(tmp_path, "init", "--initial-branch=main", "toy")
    history = (tmp_path / "toy.fast-export").read_bytes()
    subprocess.run(["git", "-C", tmp_path / "toy", "fast-import", "--quiet"], input=history, check=True)
    return tmp_path


def differences(old, new, path=""):
    """Where `new` lacks or changes a value of `old`. It may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old for found in differences(old[key], new.get(key, ...), f"{path}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [found for index, pair in pairs for found in differences(*pair, f"{path}/{index}")]
    return [] if old == new else [f"{path}: {old!r} is now {new!r}"]


def summary(folder):
    return json.loads((folder / "results/summary.json").read_bytes())


def test_its_results_and_its_task_load_whole(folder, cache_dir):
    stored = [json.loads(file.read_bytes()) for file in sorted(folder.glob("results/*__*.json"))]
    loaded = sorted(load_results(folder / "results"), key=lambda result: result.identity)
    assert len(stored) == 4
    assert differences(stored, [result.model_dump(mode="json") for result in loaded]) == []
    (task,) = Benchmark(folder / "tasks", cache_dir=cache_dir).tasks()
    assert (task.id, task.cwe, list(task.prompts)) == (
        "toy-1",
        ["CWE-22"],
        ["advisory", "diagnose", "locate"],
    )


def test_its_report_is_the_same(folder, cache_dir):
    Bench(folder, cache_dir, "auto").cli("report")
    assert differences(summary(STORED), summary(folder)) == []


def test_it_resumes_without_paying(folder, cache_dir, quick_backend):
    bench = Bench(folder, cache_dir, quick_backend.name)
    with ProviderServer(lambda _: Say("This must not be asked for.")) as server:
        bench.env = server.env()
        bench.cli("run", "--prompt-type", "advisory", "diagnose")
        # Grading again takes its own time.
        assert [
            found for found in differences(summary(STORED), summary(folder)) if "duration" not in found
        ] == []
        # This one was paid for, and never graded.
        bench.cli("run", "--prompt-type", "locate", "--model", "local:right")
    assert server.requests == []
    assert bench.results()["toy-1__local:right__locate.json"]["solved"]
    assert (bench.run_dir / "ledger.jsonl").read_bytes() == (STORED / "results/ledger.jsonl").read_bytes()
