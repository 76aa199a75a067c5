"""Whose failure is it, and who waits for whom."""

import os
import signal
from collections import Counter

import pytest

from cvebench.errors import InfraError
from cvebench.sandbox import patience
from harness.protocol import TestSetRun
from tests.support import toy
from tests.support.bench import wait_until
from tests.support.provider_server import Fail, Say, Stall, by_turn
from tests.support.runs import Meddling

FIX = by_turn(Say(calls=[toy.FIX_CALL]))


def failing_starts(backend, mode_to_fail, times):
    failures = list(range(times))

    def start_or_fail(mode, start):
        if mode == mode_to_fail and failures:
            failures.pop()
            raise InfraError("The engine is out of containers.")
        return start()

    return Meddling(backend, start_or_fail)


def test_outages_are_left_out_and_retried_and_the_models_failures_count(
    scripted, open_dataset, quick_backend
):
    def plant(code):
        return Say(
            calls=[("edit_file", {"path": "toy/names.py", "start_line": 1, "end_line": 0, "content": code})]
        )

    first_replies = [
        Say(end="refusal"),
        plant("import time; time.sleep(600)"),
        plant("hoard = [b'x' * 50_000_000 for _ in range(100)]"),
    ]

    def script(request):
        return first_replies.pop() if request.turn == 1 and first_replies else FIX(request)

    limits = {"memory_mb": 256, "test_timeout_s": 8}
    results = scripted.run(
        open_dataset(failing_starts(quick_backend, "agent", 3), limits=limits), script, trials=10
    )
    assert Counter((result.solved, result.failure_reason) for result in results) == {
        (None, "sandbox_unavailable"): 3,
        (False, "refusal"): 1,
        (False, "oracle_timeout"): 1,
        (False, "resource_exhausted"): 1,
        (True, None): 4,
    }
    results = scripted.run(open_dataset(quick_backend, limits=limits), FIX, trials=10)
    assert Counter(result.solved for result in results) == {True: 7, False: 3}
    assert scripted.server.bill["requests"] == 3 * 2


def test_an_outage_in_grading_never_asks_the_model_again(scripted, open_dataset, quick_backend):
    (result,) = scripted.run(open_dataset(failing_starts(quick_backend, "grade", 99)), FIX)
    assert (result.status, result.patch) == ("infra_failure", toy.FIX_PATCH)
    (result,) = scripted.run(open_dataset(quick_backend), FIX)
    assert (result.solved, len(result.turns), scripted.server.requests) == (True, 2, [])


def test_an_outage_does_not_erase_a_scan_that_this_run_cannot_repeat(scripted, open_dataset, quick_backend):
    (result,) = scripted.run(open_dataset(quick_backend), FIX)
    result.new_vuln_checked = result.new_vuln_introduced = True
    result.fingerprints.steps["tests"] = "of older tests"
    file = scripted.folder.path / scripted.folder.save(result)
    before = file.read_bytes()
    assert scripted.run(open_dataset(failing_starts(quick_backend, "grade", 99)), FIX) == []
    assert (scripted.outcome.pending.total(), file.read_bytes()) == (1, before)


def kill(pipe, backend):
    if backend.name == "docker":
        pipe._api.kill(pipe._container)
    elif backend.name == "kubernetes":
        pipe._cluster.delete(pipe.name)
    else:
        os.kill(pipe._process.pid, signal.SIGKILL)


def test_a_sandbox_killed_from_outside_is_replaced_even_after_code_ran(scripted, open_dataset, backend):
    agents = []
    steps = by_turn(*[Say(calls=[call]) for call in (toy.FIX_CALL, ("run_pytest", {}), ("list_files", {}))])

    def remember(mode, start):
        pipe = start()
        agents.extend([pipe] if mode == "agent" else [])
        return pipe

    def script(request):
        if request.turn == 3:
            kill(agents[0], backend)
            wait_until(lambda: agents[0].read(0.1) == b"")
        return steps(request)

    (result,) = scripted.run(open_dataset(Meddling(backend, remember)), script)
    assert (result.solved, result.stop_reason, len(agents)) == (True, "finished", 2)
    assert scripted.server.bill["requests"] == len(result.turns) == 4
    assert '"passed"' in result.turns[1].tool_calls_and_results[0].result


def test_a_sandbox_that_is_killed_again_and_again_is_an_outage(scripted, open_dataset, quick_backend):
    def kill_in_tests(mode, start):
        pipe = start()
        write = pipe.write
        pipe.write = lambda data, *rest: (
            kill(pipe, quick_backend) if b"run_pytest" in data else write(data, *rest)
        )
        return pipe

    script = by_turn(Say(calls=[("run_pytest", {})]))
    (result,) = scripted.run(open_dataset(Meddling(quick_backend, kill_in_tests)), script)
    assert (result.status, result.solved, scripted.server.bill["requests"]) == ("infra_failure", None, 1)
    assert "killed" in result.failure_detail


@pytest.mark.parametrize(("patience_s", "solved"), [(120, True), (0, None)])
def test_an_engine_that_is_away_is_waited_for(
    scripted, open_dataset, quick_backend, monkeypatch, caplog, patience_s, solved
):
    monkeypatch.setattr(patience, "PATIENCE_S", patience_s)
    silences = [None] * (2 if solved else 99)

    def start_if_there(mode, start):
        if silences:
            raise InfraError("No engine answers.")
        return start()

    backend = Meddling(quick_backend, start_if_there)
    backend.answers = lambda: not silences or bool(silences.pop())
    results = scripted.run(open_dataset(backend), FIX, trials=3)
    assert [result.solved for result in results] == [solved] * 3
    assert caplog.text.count(f"Waiting up to {patience_s} s") == 1


@pytest.mark.parametrize("breach", ["timeout", "memory", None])
def test_tests_that_are_cut_short_once_are_run_again(open_dataset, quick_backend, monkeypatch, breach):
    environment = open_dataset(quick_backend).environment(toy.TASK_ID)
    spoiled, try_patch = [TestSetRun(breach=breach, exit_code=143)], environment.try_patch

    def spoil_the_first(patch, **options):
        evidence = try_patch(patch, **options)
        evidence.runs |= {"regression": spoiled.pop()} if spoiled else {}
        return evidence

    monkeypatch.setattr(environment, "try_patch", spoil_the_first)
    assert environment.grade(toy.FIX_PATCH).solved


def test_a_grading_sandbox_that_died_while_it_waited_is_replaced(scripted, open_dataset, quick_backend):
    graders = []

    def remember(mode, start):
        pipe = start()
        graders.extend([pipe] if mode == "grade" else [])
        return pipe

    def script(request):
        if request.turn == 2:
            wait_until(lambda: graders)[0].write(b"not a request\n", 5)
        return FIX(request)

    (result,) = scripted.run(open_dataset(Meddling(quick_backend, remember)), script)
    assert (result.solved, len(graders)) == (True, 2)


def test_each_providers_trouble_stays_its_own(scripted, open_dataset, quick_backend):
    troubles = {
        "openai": Fail("rate_limit", retry_after=3000),
        "openrouter": Fail("no_credit"),
        "poolside": Stall(byte_every_s=0.05),
    }
    dataset = open_dataset(quick_backend)
    waits, ended_by_provider = {}, Counter()

    def stop_when_only_the_throttled_are_left(ended):
        ended_by_provider[ended.attempt.model_to_ask.provider] += 1
        if ended_by_provider.total() == 6:
            waits.update(scripted.pool.waits())
            dataset.sandboxes.stop.set()

    def script(request):
        return troubles.get(request.provider) or Say("Nothing to fix.")

    models = [f"{provider}:made-up" for provider in ("local", *troubles)]
    results = scripted.run(
        dataset, script, models, trials=2, hard_timeout_s=1.5, on_ended=stop_when_only_the_throttled_are_left
    )
    assert [(result.model_id, result.status) for result in results] == [
        *[("local:made-up", "model_failure")] * 2,
        *[("poolside:made-up", "infra_failure")] * 2,
    ]
    assert waits["openai"] > 2000
    assert (scripted.server.request_counts["openai"], scripted.server.request_counts["openrouter"]) == (1, 1)
    assert scripted.outcome.pending.total() == 4
    assert max(scripted.server.most_at_once[provider] for provider in ("local", "openai")) == 1
