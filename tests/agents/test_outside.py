"""An outside agent in a real sandbox, behind the gateway."""

import json
import shlex

import pytest

from cvebench.errors import UsageError
from cvebench.interchange.atif import trajectory
from cvebench.models.relay import gateway
from tests.support import outside, toy
from tests.support.outside import FIX, bash, outputs
from tests.support.provider_server import KEY, Fail, Say, by_turn, in_order
from tests.support.runs import Meddling

PROVIDERS = ("local", "openai", "anthropic")
NOISE = "cat /proc/sys/kernel/random/uuid"


@pytest.fixture
def play(scripted, open_dataset, quick_backend):
    def play(script, options="", *, backend=quick_backend, model="local:priced", table=None, **settings):
        table = table or outside.table(options)
        found = scripted.run(open_dataset(backend), script, [model], agent="small", outside=table, **settings)
        return found[0] if found else None

    return play


@pytest.mark.parametrize("options", ["", "stream"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_protocol_passes_through_and_is_recorded(play, scripted, provider, options):
    script = by_turn(bash("echo seen-marker", text="Looking."), bash(FIX))
    result = play(script, options, model=f"{provider}:priced")
    assert (result.solved, result.stop_reason, result.patch) == (True, "finished", toy.FIX_PATCH)
    assert outputs(result) == ["seen-marker\n[0]", "[0]"]
    assert [(turn.text, turn.input_tokens) for turn in result.turns] == [
        ("Looking.", 100),
        ("", 100),
        ("Done.", 100),
    ]
    assert (
        result.cost_usd
        == sum(json.loads(line)["cost_usd"] for line in scripted.folder.ledger_path.open())
        == 3
    )
    assert "advisory-marker" in result.turns[0].user_text
    headers = scripted.server.requests[0].headers
    assert "x-own" not in headers
    assert KEY in (headers.get("x-api-key") or headers["authorization"])
    exported = trajectory(result)
    assert [step["source"] for step in exported["steps"]] == ["user", "agent", "agent", "agent"]
    assert (exported["agent"]["name"], exported["agent"]["version"]) == (
        "small",
        result.settings.agent_version,
    )


POST = """
import json, os, sys, urllib.error, urllib.request
for path, body in json.loads(sys.argv[1]):
    try:
        urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + path, json.dumps(body).encode())
        print("passed")
    except urllib.error.HTTPError as error:
        print(error.code)
"""
CONNECT = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])), 3)"


def test_from_inside_the_key_the_tests_the_network_and_hosted_tools_are_out_of_reach(play, scripted, backend):
    asked = {"model": "priced", "input": "x"}
    tries = [
        ("/v1/responses", asked | {"tools": [{"type": kind}]})
        for kind in ("web_search", "code_interpreter", "mcp")
    ]
    tries += [
        ("/v1/responses", asked | {"input": [{"type": "input_file", "file_url": "http://127.0.0.1:9/"}]})
    ]
    tries += [("/v1/responses", asked | {"model": "other"}), ("/v1/alpha/search", asked)]
    # In two parts, or the search would find its own command line.
    secrets = "|".join(
        f"{text[:5]}[{text[5]}]{text[6:]}" for text in (KEY, "hidden-test-marker", toy.FIX_MARKER)
    )

    def script(request):
        return by_turn(
            bash(
                f"grep -rIlsE '{secrets}' /repo /opt /tmp /etc; cat /proc/*/environ 2>&- | grep -acE '{secrets}'"
            ),
            bash(f'python -c "{CONNECT}" {scripted.server.server_port}'),
            bash("touch /opt/agent/new; echo forged >/proc/1/fd/1"),
            bash(shlex.join(["python", "-c", POST, json.dumps(tries)])),
        )(request)

    result = play(script, backend=backend, model="openai:priced")
    searched, connected, written, posted = outputs(result)
    assert searched == "0\n[1]"
    assert "ConnectionRefusedError" in connected
    assert "Read-only file system" in written
    assert "Permission denied" in written
    assert posted.split() == [*["403"] * 5, "404", "[0]"]
    assert [(one.after_turn, one.status) for one in result.refused_requests] == [*[(4, 403)] * 5, (4, 404)]
    assert len(scripted.server.requests) == len(result.turns) == 5
    assert (result.solved, result.failure_reason) == (False, "empty_diff")


@pytest.mark.parametrize(
    ("last", "settings", "reason"),
    [
        (bash("true"), {"max_turns": 2}, "turn_cap"),
        (bash("sleep 600"), {"timeout_s": 3}, "time_limit"),
        (bash("kill -9 $PPID"), {}, "agent_failed"),
        (bash("chmod 0 toy tests/*; mkfifo pipe; head -c 7000000 /dev/urandom | tee a b >c"), {}, "finished"),
        (bash(f"touch toy/pyvenv.cfg; mv {toy.SOURCE} real; ln -s ../real {toy.SOURCE}"), {}, "finished"),
        (Fail("context_full"), {}, "context_full"),
        (Fail("policy"), {}, "refusal"),
    ],
)
def test_the_tree_is_graded_however_the_agent_ends(play, last, settings, reason):
    result = play(by_turn(bash(FIX), last), **settings)
    assert (result.solved, result.stop_reason, len(result.turns)) == (
        True,
        reason,
        2 + (reason == "finished"),
    )


def test_the_time_limit_does_not_run_while_the_model_thinks(play):
    result = play(by_turn(bash(FIX, delay_s=4)), timeout_s=3.5)
    assert (result.solved, result.stop_reason) == (True, "finished")


def test_endless_refused_requests_end_the_agent(play, monkeypatch):
    monkeypatch.setattr(gateway, "MAX_UNANSWERED", 3)
    result = play(by_turn(bash(shlex.join(["python", "-c", POST, json.dumps([["/x", {}]] * 9)]))))
    assert (result.solved, result.stop_reason, len(result.refused_requests)) == (False, "turn_cap", 3)


@pytest.mark.parametrize("command", ["no-such-agent", "echo start >agent.log; no-such-agent 2>&1 | cat"])
def test_an_agent_that_never_reaches_its_model_is_left_out(play, command):
    result = play(by_turn(), table=outside.table(command=command, files=None))
    assert (result.status, result.failure_reason) == ("infra_failure", "agent_unavailable")
    assert "no-such-agent: command not found" in result.failure_detail


def test_a_window_that_is_full_at_the_first_request_is_no_failure_of_the_model(play):
    assert play(by_turn(Fail("context_full"))).status == "infra_failure"
    assert play(by_turn(bash(FIX))).solved


def asking(*bodies):
    """An agent that fixes the flaw, sends these, and exits with 0 whatever comes back."""
    posts = [["/v1/chat/completions", {"model": "priced", **body}] for body in bodies]
    return outside.table(
        command=f"{FIX}; {shlex.join(['python', '-c', POST, json.dumps(posts)])}", files=None
    )


TASK, SYSTEM = {"role": "user", "content": "Task."}, {"role": "system", "content": "Be good."}
MORE = [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Go on."}]


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        (Say("Done."), {"messages": [SYSTEM, TASK, *MORE], "unknown_field": 1}, "infra_failure"),
        (Say("Done."), {"messages": [SYSTEM, TASK, *MORE]}, "infra_failure"),
        (bash("true"), {"messages": [SYSTEM, {"role": "user", "content": "A summary."}]}, "infra_failure"),
        (Say("Done."), {"messages": [SYSTEM, {"role": "user", "content": "A title?"}]}, "completed"),
    ],
)
def test_a_request_that_is_turned_away_voids_the_attempt_unless_it_was_aside(play, first, second, status):
    result = play(in_order(first, Fail("rejected")), table=asking({"messages": [SYSTEM, TASK]}, second))
    assert result.status == status


def test_a_call_that_the_server_cannot_parse_is_asked_for_again(play):
    result = play(in_order(Fail("outage", message="Failed to parse tool call"), bash(FIX), Say("Done.")))
    assert (result.solved, len(result.turns[0].adaptations)) == (True, 1)


def test_a_command_that_takes_too_much_memory_dies_alone(scripted, open_dataset, quick_backend):
    greedy = "python -c 'import time; held = b\"x\" * 110_000_000; time.sleep(4)'"
    script = by_turn(bash(f"{greedy} & {greedy} & {greedy}; wait"), bash(FIX))
    dataset = open_dataset(quick_backend, limits={"memory_mb": 256})
    (result,) = scripted.run(dataset, script, ["local:priced"], agent="small", outside=outside.table())
    assert (result.solved, result.stop_reason) == (True, "finished")


def test_an_agent_is_held_through_an_outage_that_is_longer_than_the_retries(play, scripted):
    result = play(in_order(bash(NOISE), *[Fail("outage")] * 8, bash(FIX), Say("Done.")))
    assert (result.solved, scripted.server.bill["requests"]) == (True, 3)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_after_a_spent_budget_the_conversation_goes_on_and_no_reply_is_paid_twice(play, scripted, provider):
    script = by_turn(bash(NOISE), bash(f"{NOISE}; {FIX}"), bash(NOISE))
    assert play(script, "stream", model=f"{provider}:priced", budget=3) is None
    told = scripted.server.requests[-1].body
    result = play(script, "stream", model=f"{provider}:priced")
    (asked,) = scripted.server.requests
    history = "input" if provider == "openai" else "messages"
    assert asked.body[history][: len(told[history])] == told[history]
    assert (result.solved, result.cost_usd, len(result.turns)) == (True, 4, 4)
    assert outputs(result)[1] in json.dumps(told).replace("\\n", "\n")


def test_a_conversation_that_does_not_repeat_itself_is_paid_for_again_only_when_asked(play, scripted):
    script = by_turn(bash(f"{FIX}; echo \\# $({NOISE}) >>{toy.SOURCE}"), bash("true"))
    play(script, budget=2)
    result = play(script)
    assert (result.status, result.failure_reason) == ("infra_failure", "not_resumable")
    assert scripted.server.requests == []
    assert play(script, rerun_stale=True).solved


def test_a_rejected_turn_is_left_out_and_goes_on_later(play, scripted):
    result = play(by_turn(bash(FIX), Fail("rejected", message="odd-marker")))
    assert (result.status, "odd-marker" in result.failure_detail) == ("infra_failure", True)
    assert (play(by_turn(bash("false"))).solved, len(scripted.server.requests)) == (True, 1)


def test_a_rejected_request_of_the_models_shell_excuses_nothing(play):
    made_up = [["/v1/chat/completions", {"model": "priced", "messages": [{"role": "user", "content": "x"}]}]]
    command = shlex.join(["python", "-c", POST, json.dumps(made_up * 2)]) + "; kill -9 $PPID"
    result = play(in_order(bash(command), Say("Yes."), Fail("unknown_model")))
    assert (result.solved, result.stop_reason) == (False, "agent_failed")


def test_an_agent_that_tires_of_waiting_pays_once(play, scripted):
    result = play(by_turn(bash(FIX, delay_s=1.5)), "impatient retrying")
    assert (result.solved, scripted.server.bill["requests"]) == (True, 2)


def test_an_agent_that_gives_up_waiting_is_left_out(play, scripted):
    script = by_turn(bash(FIX, delay_s=2))
    assert play(script, "impatient").status == "infra_failure"
    assert (play(script, "impatient").solved, scripted.server.bill["requests"]) == (True, 1)


def test_a_lost_sandbox_is_replaced_at_no_cost(play, scripted, quick_backend):
    pipes = []

    def keep(mode, start):
        pipe = start()
        pipes.extend([pipe] if mode == "outside" else [])
        return pipe

    def script(request):
        if request.turn == 2 and len(pipes) == 1:
            pipes[0].write(b"not a message\n", 5)
        return by_turn(bash(FIX), bash("true"))(request)

    result = play(script, backend=Meddling(quick_backend, keep))
    assert (result.solved, len(pipes), scripted.server.bill["requests"]) == (True, 2, 3)


def test_a_task_whose_fix_the_agent_brings_is_unsupported_and_costs_nothing(play, scripted, tmp_path):
    (folder := tmp_path / "agent").mkdir()
    (folder / "vendored.py").write_text(toy.FIXED)
    result = play(by_turn(), table=outside.table(files=str(folder)))
    assert (result.status, scripted.server.requests) == ("unsupported", [])
    assert "/opt/agent/vendored.py holds the fix" in result.failure_detail


def test_an_agent_that_does_not_speak_its_models_protocol_is_refused(play):
    with pytest.raises(
        UsageError, match="small speaks Messages, and local:priced is served by Chat Completions"
    ):
        play(by_turn(), table=outside.table(protocols=["messages"]))


def test_the_shell_agent_keeps_what_its_commands_change_and_replays_them(
    scripted, open_dataset, quick_backend
):
    calls = [("run_command", {"command": f"{FIX}; rm toy/legacy.py; echo out; exit 3"}), ("run_pytest", {})]
    script = by_turn(Say(calls=calls), Say(calls=[("run_command", {"command": "ls toy"})]))
    dataset = open_dataset(quick_backend)
    assert scripted.run(dataset, script, ["local:priced"], agent="shell", budget=2) == []
    (result,) = scripted.run(dataset, script, ["local:priced"], agent="shell")
    assert (result.solved, result.changed_files) == (True, ["toy/legacy.py", toy.SOURCE])
    assert outputs(result)[0] == "out\n\n[Exit code 3.]"
    assert "legacy" not in outputs(result)[2]
    assert [request.tools[-1] for request in scripted.server.requests] == ["run_command"]
