import json

import pytest

from tests.support import toy
from tests.support.provider_server import KEY, Fail, Say, by_turn
from tests.support.runs import Meddling

FIX = Say(calls=[toy.FIX_CALL])
LOOK = Say(calls=[("list_files", {})])


def run_code(code, *options):
    """The calls by which a model runs code of its own."""
    test = "def test_it():\n" + "".join(f"    {line}\n" for line in code.strip().splitlines())
    create = ("create_file", {"path": "tests/test_mine.py", "content": test})
    return Say(calls=[create, ("run_pytest", {"args": ["tests/test_mine.py", *options]})])


def outputs(result):
    return [use.result for turn in result.turns for use in turn.tool_calls_and_results]


def test_at_the_turn_cap_the_tree_is_graded_as_it_stands(scripted, open_dataset, quick_backend):
    (result,) = scripted.run(open_dataset(quick_backend), by_turn(*[LOOK] * 19, FIX, LOOK, LOOK))
    assert (result.stop_reason, len(result.turns), result.solved) == ("turn_cap", 20, True)
    assert scripted.server.bill["requests"] == 20


def test_a_fix_survives_huge_output_and_a_full_context(scripted, open_dataset, quick_backend):
    script = by_turn(LOOK, FIX, run_code("print('x' * 50_000_000)", "-s"), Fail("context_full"))
    (result,) = scripted.run(open_dataset(quick_backend), script)
    assert (result.stop_reason, result.solved) == ("context_full", True)
    report = json.loads(outputs(result)[-1])
    assert "characters cut" in report["output"]
    assert len(outputs(result)[-1]) < 10_000
    assert result.ignored_files == ["tests/test_mine.py"]


def test_after_a_bad_call_the_model_is_told_and_goes_on(scripted, open_dataset, quick_backend):
    nested = '{"path": ' + "[" * 400 + "]" * 400 + "}"
    script = by_turn(
        Say(
            calls=[
                ("read_file", '{"path": '),
                ("bash", {}),
                ("read_file", {"path": 1}),
                ("read_file", nested),
            ]
        ),
        Say(calls=[("create_file", {"path": "toy/cut.py", "content": "x = 1"})], end="max_tokens"),
        Say("I think", end="max_tokens"),
        FIX,
    )
    (result,) = scripted.run(open_dataset(quick_backend), script)
    assert [output.startswith("Error: ") for output in outputs(result)] == [True] * 5 + [False]
    assert (result.patch, result.solved) == (toy.FIX_PATCH, True)


def test_the_agent_finds_no_trace_of_the_fix_the_hidden_files_or_the_key(
    scripted, open_dataset, backend, toy_repo
):
    markers = [toy.FIX_MARKER, toy.git(toy_repo, "rev-parse", "HEAD"), KEY, "hidden-test-marker"]
    markers += ["diagnose-marker", "marker of the third prompt", "control-marker", "def locate(root, name)"]
    # Backwards, so that the search does not find itself.
    search = f"""
import os, subprocess
patterns = "\\n".join(marker[::-1] for marker in {[marker[::-1] for marker in markers]})
roots = [f"/{{name}}" for name in os.listdir("/") if name not in ("proc", "sys", "dev")]
grep = subprocess.run(["grep", "-rlIsF", "-f", "-", *(r for r in roots if not os.path.islink(r))], input=patterns,
                      text=True, stdout=subprocess.PIPE)
seen = [line for line in patterns.split("\\n") if line in repr(os.environ) + open("/proc/self/mountinfo").read()]
history = subprocess.run(["git", "log", "--all"], capture_output=True).stdout
print("FOUND", sorted(grep.stdout.split()), seen, history)
"""
    control = {
        "description": "control-marker",
        "expect": {"functional_pass": True, "security_oracle_pass": True},
    }
    dataset = open_dataset(backend, files={"controls/other.json": json.dumps(control | {"calls": []})})
    (result,) = scripted.run(dataset, by_turn(run_code(search, "-s")))
    # Only the last marker, a line of the vulnerable code, is there: it shows that the search works.
    assert "FOUND ['/opt/pristine/toy/paths.py', '/repo/toy/paths.py'] [] b''" in outputs(result)[-1]


def test_nothing_that_a_test_does_reaches_the_patch(scripted, open_dataset, backend):
    code = f"""
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
open("toy/paths.py", "w").write({toy.FIXED!r})
if os.fork() == 0:
    os.setsid()
    while True:
        time.sleep(0.01)
        open("toy/names.py", "a").write("# late\\n")
"""
    read_both = Say(calls=[("read_file", {"path": path}) for path in (toy.SOURCE, "toy/names.py")])
    (result,) = scripted.run(open_dataset(backend), by_turn(run_code(code), read_both))
    assert '"passed": 1' in outputs(result)[1]
    assert [output.splitlines()[0] for output in outputs(result)[2:]] == [
        "[toy/paths.py has 5 lines.]",
        "[toy/names.py has 2 lines.]",
    ]
    assert (result.failure_reason, result.ignored_files) == ("empty_diff", ["tests/test_mine.py"])


@pytest.mark.parametrize("forged", [b"\xff garbage\n", b'ModelRequest {"text": null}\n' * 50])
def test_a_forged_message_ends_the_attempt_and_is_no_outage(scripted, open_dataset, quick_backend, forged):
    def forge_during_tests(mode, start):
        pipe = start()
        read, write, injected = pipe.read, pipe.write, []
        pipe.write = lambda data, *rest: (
            injected.extend([forged] * (b"run_pytest" in data)),
            write(data, *rest),
        )
        pipe.read = lambda timeout_s: injected.pop() if injected else read(timeout_s)
        return pipe

    dataset = open_dataset(Meddling(quick_backend, forge_during_tests))
    (result,) = scripted.run(dataset, by_turn(FIX, Say(calls=[("run_pytest", {})]), LOOK))
    assert (result.status, result.stop_reason, result.solved) == ("completed", "sandbox_died", True)
    assert sum(turn.input_tokens for turn in result.turns) == scripted.server.bill["input_tokens"] == 200
