import os
import subprocess
import sys

import pytest

from cvebench.api import Benchmark, UsageError, load_results
from cvebench.resources import ROOT
from cvebench.results.records import Result
from cvebench.results.store import RunFolder
from tests.support import toy
from tests.support.provider_server import ProviderServer, Say, by_turn


def test_the_example_lists_grades_and_loads(bench):
    (bench.folder / "fix.patch").write_bytes(toy.FIX_PATCH.replace("\n", "\r\n").encode("utf-16"))
    RunFolder(bench.run_dir).save(
        Result(cve_id="toy-1", model_id="m", prompt_type="locate", status="completed")
    )
    words = ["TOY-1", "fix.patch", "--tasks-dir", "tasks", "--sandbox", bench.sandbox, "--run-dir", "results"]
    output = subprocess.check_output(
        [sys.executable, ROOT / "examples/grade_a_patch.py", *words],
        cwd=bench.folder,
        env=os.environ | {"CVE_BENCH_CACHE_DIR": str(bench.cache_dir)},
        text=True,
    )
    assert output.splitlines() == [f"toy-1 toy-{toy.VERSION} CWE-22", "solved", "m completed 1"]


def test_a_folder_is_graded_and_wrong_names_are_refused(bench):
    benchmark = Benchmark(bench.tasks_dir, sandbox=bench.sandbox, cache_dir=bench.cache_dir)
    tree = bench.folder / "tree"
    benchmark.check_out(toy.TASK_ID, tree, "locate")
    assert (tree / "PROMPT.md").read_text() == benchmark.tasks()[0].prompts["locate"]
    assert benchmark.grade_folder(toy.TASK_ID, tree).failure_reason == "empty_diff"
    with pytest.raises(UsageError, match="Did you mean toy-1"):
        benchmark.grade_patch("toy-11", toy.FIX_PATCH)
    with pytest.raises(UsageError, match="no result in"):
        load_results(bench.run_dir)


@pytest.mark.parametrize("backend", ["kubernetes"], indirect=True)
def test_the_clusters_settings_are_honoured(open_bench, backend, monkeypatch):
    monkeypatch.chdir((bench := open_bench(backend)).folder)
    verdict = Benchmark(bench.tasks_dir, sandbox="kubernetes", cache_dir=bench.cache_dir).grade_patch(
        toy.TASK_ID, toy.FIX_PATCH
    )
    assert verdict.solved
    assert verdict.environment["image"].startswith(os.environ["CVE_BENCH_TEST_REGISTRY"])


@pytest.fixture
def server(bench, monkeypatch):
    monkeypatch.chdir(bench.folder)
    with ProviderServer(by_turn(Say(calls=[toy.FIX_CALL]))) as server:
        bench.env = server.env()
        for name, value in bench.env.items():
            monkeypatch.setenv(name, value)
        yield server


def test_a_run_reports_progress_and_the_command_line_resumes_it(bench, server):
    benchmark, seen = Benchmark(bench.tasks_dir, sandbox=bench.sandbox, cache_dir=bench.cache_dir), []
    summary = benchmark.run(
        ["local:scripted", "control:noop"], prompt_types="advisory", on_progress=seen.append
    )
    assert [(progress.done, progress.total) for progress in seen] == [(1, 2), (2, 2)]
    assert sorted(progress.result.solved for progress in seen) == [False, True]
    assert [(result.model_id, result.solved) for result in summary.results] == [
        ("control:noop", False),
        ("local:scripted", True),
    ]
    assert summary.is_complete and summary.report.is_file()
    requests = len(server.requests)
    bench.run("--model", "local:scripted")
    stale = benchmark.run("local:scripted", prompt_types="advisory", max_turns=5)
    assert (stale.stale, stale.is_complete, len(server.requests)) == (1, False, requests)


def test_an_error_in_the_callback_stops_the_spending_and_loses_no_result(bench, server):
    benchmark = Benchmark(bench.tasks_dir, sandbox=bench.sandbox, cache_dir=bench.cache_dir)
    with pytest.raises(ZeroDivisionError):
        benchmark.run("local:scripted", trials=3, concurrency=1, on_progress=lambda _: 1 / 0)
    assert (len(bench.results()), server.bill["requests"]) == (1, 3)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"models": []}, "`models` is empty"),
        ({"tasks": []}, "`tasks` is empty"),
        ({"trials": 0}, "trials"),
        ({"budget_usd": float("nan")}, "budget"),
        ({"effort": "huge"}, "unknown effort"),
        ({"provider_concurrency": {"nobody": 2}}, "nobody"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_spent(bench, server, arguments, said):
    benchmark = Benchmark(bench.tasks_dir, sandbox=bench.sandbox, cache_dir=bench.cache_dir)
    with pytest.raises(UsageError, match=said):
        benchmark.run(**{"models": "local:scripted"} | arguments)
    assert server.requests == []


def test_the_kubernetes_settings_reach_the_back_end(bench, monkeypatch):
    pytest.importorskip("kubernetes")
    monkeypatch.chdir(bench.folder)
    (bench.folder / "kubeconfig").write_text('{"current-context": "other", "contexts": [], "clusters": []}')
    bench.configure('[kubernetes]\ncontext = "marker-context"\n')
    code = "from cvebench.api import Benchmark; Benchmark('tasks', sandbox='kubernetes').grade_patch('toy-1', '')"
    environment = os.environ | {"KUBECONFIG": "kubeconfig", "CVE_BENCH_CACHE_DIR": str(bench.cache_dir)}
    ended = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert "marker-context" in ended.stderr.splitlines()[-1]
