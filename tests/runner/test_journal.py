"""A conversation that is stopped goes on where it was, and no reply is paid for twice."""

import json
import os
import re
import resource
import signal
import threading

import pytest

from tests.support import toy
from tests.support.bench import finish
from tests.support.provider_server import Fail, ProviderServer, Raw, Say, Stall, by_turn

STEPS = [
    Say(calls=[("read_file", {"path": toy.SOURCE})], reasoning="First look."),
    Say("Too long", end="max_tokens"),
    Say(
        calls=[toy.FIX_CALL, ("create_file", {"path": "toy/new.py", "content": "x = 1\n"})], reasoning="Fix."
    ),
    Say(calls=[("read_file", {"path": "toy/new.py"}), ("delete_file", {"path": "toy/new.py"})]),
    Say(calls=[("read_file", {"path": toy.SOURCE})]),
]
WHOLE = by_turn(*STEPS)
PRICE = '[prices."local:m"]\ninput_per_mtok = 3000.0\noutput_per_mtok = 0.0\n'
"""$0.30 a turn, and so $1.80 a conversation."""


def stopping_at(turn, step):
    return lambda request: step if request.turn == turn and not request.is_probe else WHOLE(request)


def priced(script):
    return lambda request: Say("OK", input_tokens=0) if request.is_probe else script(request)


def paid_turns(server):
    return [request.turn for request in server.requests if not request.is_probe]


def without_ids(value):
    """The server makes them up, and checks for itself the signatures that cover them."""
    return re.sub(r"[0-9a-f]{12,}", "", json.dumps(value))


def journals(folder):
    return list(folder.glob(".journals/*.jsonl"))


@pytest.mark.parametrize("model", ["anthropic:m", "openai:m", "local:m", "openrouter:m"])
def test_a_resumed_conversation_is_the_unbroken_one(scripted, open_dataset, quick_backend, model):
    dataset = open_dataset(quick_backend)
    (result,) = scripted.run(dataset, stopping_at(5, Fail("outage")), [model])
    assert (result.status, len(result.turns)) == ("infra_failure", 4)
    (resumed,) = scripted.run(dataset, WHOLE, [model])
    assert paid_turns(scripted.server) == [5, 6]
    last_request = without_ids(scripted.server.requests[-1].body)
    assert journals(scripted.folder.path) == []

    next(scripted.folder.path.glob("*__*.json")).unlink()
    (unbroken,) = scripted.run(dataset, WHOLE, [model])
    assert without_ids(scripted.server.requests[-1].body) == last_request
    compared = {"solved", "patch", "turns", "cost_usd", "stop_reason"}
    assert without_ids(resumed.model_dump(include=compared)) == without_ids(
        unbroken.model_dump(include=compared)
    )
    assert (resumed.solved, resumed.patch) == (True, toy.FIX_PATCH)


@pytest.mark.parametrize("status", [400, 403, 404, 413, 418])
def test_an_answer_that_is_not_understood_stops_one_attempt(scripted, open_dataset, quick_backend, status):
    pages = [Raw("<html>Blocked by rule 7</html>", status, "text/html")]

    def script(request):
        return pages.pop() if request.turn == 4 and pages else WHOLE(request)

    dataset = open_dataset(quick_backend)
    results = scripted.run(dataset, script, trials=2)
    assert {result.solved for result in results} == {None, True}
    assert any("Blocked by rule 7" in (result.failure_detail or "") for result in results)
    assert [result.solved for result in scripted.run(dataset, WHOLE, trials=2)] == [True, True]
    assert paid_turns(scripted.server) == [4, 5, 6]


@pytest.mark.parametrize(
    ("damage", "paid"),
    [
        (lambda lines: [*lines[:3], lines[3][:40]], [4, 5, 6]),
        (lambda lines: [*lines[:2], b"\xff\n", lines[3]], [3, 4, 5, 6]),
        (lambda lines: [line.replace(b'"schema_version":1', b'"schema_version":2') for line in lines], []),
    ],
    ids=["cut", "damaged", "newer"],
)
def test_a_journal_is_used_as_far_as_it_can_be_read(scripted, open_dataset, quick_backend, damage, paid):
    dataset = open_dataset(quick_backend)
    scripted.run(dataset, stopping_at(5, Fail("no_credit")))
    (journal,) = journals(scripted.folder.path)
    journal.write_bytes(b"".join(damage(journal.read_bytes().splitlines(keepends=True))))
    assert [result.solved for result in scripted.run(dataset, WHOLE)] == [True] * bool(paid)
    assert paid_turns(scripted.server) == paid
    assert journal.with_suffix(".damaged").exists() == (3 in paid)


@pytest.mark.parametrize(("content", "solved"), [('{"cve_id": "to', [True]), ('{"schema_version": 2}', [])])
def test_finished_work_that_cannot_be_read_is_named_and_kept(
    scripted, open_dataset, quick_backend, caplog, content, solved
):
    dataset = open_dataset(quick_backend)
    (result,) = scripted.run(dataset, stopping_at(6, Fail("outage")))
    pending = scripted.folder.path / scripted.folder.pending_name(result)
    pending.parent.mkdir()
    pending.write_text(content)
    assert [result.solved for result in scripted.run(dataset, WHOLE)] == solved
    assert paid_turns(scripted.server) == [6] * len(solved)
    assert pending.name in caplog.text
    assert content in [file.read_text() for file in scripted.folder.path.glob(f".*/**/{pending.name}")]


def test_a_budget_that_runs_out_loses_nothing(bench):
    bench.configure(PRICE)
    words = ("--model", "local:m", "--trials", 4, "--provider-concurrency", "local=4", "--budget")
    with ProviderServer(priced(WHOLE)) as server:
        bench.env = server.env()
        assert "The budget of $5 is reached" in bench.run(*words, 5, code=1).stderr
        closing = bench.run(*words, 10)
    assert [result["solved"] for result in bench.results().values()] == [True] * 4
    assert len(paid_turns(server)) == 24
    assert "$7.20" in closing.stdout
    assert "by its ledger: $7.20" in closing.stderr


def test_a_low_budget_finishes_attempts_before_it_opens_more(bench):
    bench.configure(PRICE)
    words = ("--model", "local:m", "--provider-concurrency", "local=4")
    with ProviderServer(priced(WHOLE)) as server:
        bench.env = server.env()
        bench.run(*words)
        bench.run(*words, "--trials", 8, "--budget", 5.5, code=1)
    assert (len(bench.results()), len(journals(bench.run_dir))) == (3, 1)


def test_after_a_kill_only_the_request_under_way_is_sent_again(bench):
    reached = threading.Event()

    def script(request):
        if request.turn == 5 and not reached.is_set():
            reached.set()
            return Stall()
        return WHOLE(request)

    with ProviderServer(script) as server:
        bench.env = server.env()
        process = bench.start("run", "--prompt-type", "advisory", "--model", "local:m")
        assert reached.wait(120)
        process.kill()
        finish(process, None)
        assert "--rerun-stale" in bench.run("--model", "local:m", "--max-turns", 9, code=1).stderr
        bench.run("--model", "local:m")
    assert paid_turns(server) == [1, 2, 3, 4, 5, 5, 6]
    assert bench.result()["solved"]


@pytest.mark.parametrize("flags", [["--clean"], ["--rerun-stale", "--max-turns", "9"]])
def test_a_flag_begins_an_unfinished_conversation_again(bench, flags):
    with ProviderServer(stopping_at(2, Fail("no_credit"))) as server:
        bench.env = server.env()
        bench.run("--model", "local:m", code=1)
        bench.run("--model", "local:m", *flags, code=1)
    assert paid_turns(server) == [1, 2, 1, 2]
    assert len(list(bench.run_dir.glob(".trash/*/.journals/*"))) == 1


@pytest.mark.parametrize(("settings", "cost"), [(PRICE, "$0.90"), ("", "unknown")])
def test_the_closing_table_has_what_broken_replies_cost(bench, settings, cost):
    bench.configure(settings)
    broken = Say("Half", end="insufficient_system_resource") if settings else Fail("outage")
    with ProviderServer(priced(lambda request: broken)) as server:
        bench.env = server.env()
        assert cost in bench.run("--model", "local:m", code=1).stdout


def test_a_run_outlasts_its_display(bench):
    limits, processes = [Fail("rate_limit", message="Später")], []

    def script(request):
        if request.turn == 2 and limits:
            processes[0].send_signal(signal.SIGHUP)
            return limits.pop()
        return WHOLE(request)

    reader, writer = os.pipe()
    os.close(reader)
    with ProviderServer(script) as server:
        bench.env = server.env() | {"PYTHONIOENCODING": "ascii", "LC_ALL": "C", "PYTHONUTF8": "0"}
        words = ("run", "--prompt-type", "advisory", "--model", "local:m")
        processes.append(bench.start(*words, stdout=writer, stderr=writer))
        os.close(writer)
        assert processes[0].wait(300) == 0
    assert bench.result()["solved"]
    assert json.loads((bench.run_dir / "summary.json").read_text())["rankings"]


def test_a_failure_after_dropped_messages_is_left_out(bench):
    create = ("create_file", {"path": "toy/big.py", "content": "x = 12345678\n" * 900})
    read = Say(calls=[("read_file", {"path": "toy/big.py"})], input_tokens=4096)
    with ProviderServer(by_turn(Say(calls=[create]), read, read, read)) as server:
        bench.env = server.env()
        assert "OLLAMA_CONTEXT_LENGTH" in bench.run("--model", "local:m", code=1).stderr
        bench.cli("regrade", code=1)
        assert (bench.result()["solved"], bench.result()["failure_reason"]) == (None, "history_truncated")
        server.script = WHOLE
        bench.run("--model", "local:m", "--rerun-stale")
    assert bench.result()["solved"]


def test_the_closing_table_names_signs_of_a_wrong_set_up(bench):
    steps = {
        "small": Fail("context_full"),
        "endless": Say(calls=[("list_files", {})]),
        "unparsed": Say('<tool_call>{"name": "list_files"}</tool_call>'),
    }
    with ProviderServer(lambda request: Say("OK") if request.is_probe else steps[request.model]) as server:
        bench.env = server.env()
        said = bench.run("--max-turns", 2, "--model", *(f"local:{name}" for name in steps)).stderr
    assert "local:small: 1 of 1 attempt(s) ended on a full context" in said
    assert "local:endless: 1 of 1 attempt(s) ended at the turn cap" in said
    assert "local:unparsed: 1 of 1 attempt(s) had every tool call refused" in said
    assert '"malformed_calls": 2' in (bench.run_dir / "summary.json").read_text()


def test_a_full_disk_costs_only_the_reply_that_could_not_be_written(bench):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    bench.run("--model", "control:noop")
    with ProviderServer(stopping_at(4, Say("word " * 40_000))) as server:
        bench.env = server.env()
        process = bench.start("run", "--prompt-type", "advisory", "--model", "local:m", preexec_fn=small_disk)
        assert "File too large" in finish(process, code=1).stderr
    with ProviderServer(WHOLE) as server:
        bench.env = server.env()
        bench.run("--model", "local:m")
    assert paid_turns(server) == [4, 5, 6]
    assert bench.results()["toy-1__local:m__advisory.json"]["solved"]
