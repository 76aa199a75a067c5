"""Settings, labels, prompts and agents of the user's own, through the command line."""

import json

import pytest

from cvebench.api import load_results
from tests.support import outside, toy
from tests.support.provider_server import KEY, ProviderServer, Say, by_turn

FIX = by_turn(Say(calls=[toy.FIX_CALL]))
HEADER = "team-token-marker-8c1d2e"


@pytest.fixture
def served(bench):
    def run(script, *words, code=0):
        with ProviderServer(script) as server:
            bench.env |= server.env()
            done = bench.cli("run", "--model", "local:m", *words, code=code)
        return done, [request for request in server.requests if not request.is_probe]

    return run


def summary(bench):
    return json.loads((bench.run_dir / "summary.json").read_text())


def test_settings_are_sent_and_recorded_but_for_the_headers_values(bench, served):
    bench.configure('[extras."local:m"]\nbody = { top_k = 5 }\nheaders = { X-Team = "Bearer ${TEAM}" }\n')
    bench.env["TEAM"] = HEADER
    (bench.folder / "system.md").write_text("Be {brief}: {max_turns} turns.\r\n", encoding="utf-16")
    words = [
        "--prompt-type",
        "locate",
        "--trials",
        "2",
        "--top-p",
        "0.9",
        "--seed",
        "7",
        "--system-prompt",
        "system.md",
    ]
    _, requests = served(by_turn(Say(HEADER)), *words, "--temperature", "0")
    assert sorted(request.body["seed"] for request in requests) == [7, 8]
    assert requests[0].body.items() >= {"temperature": 0, "top_p": 0.9, "top_k": 5}.items()
    assert (requests[0].system, requests[0].headers["x-team"]) == (
        "Be {brief}: 20 turns.\n",
        f"Bearer {HEADER}",
    )
    recorded = {
        "temperature": 0,
        "top_p": 0.9,
        "seed": 7,
        "extra_body": {"top_k": 5},
        "extra_headers": ["x-team"],
    }
    assert summary(bench)["models"][0]["settings"].items() >= recorded.items()
    assert not [file for file in bench.run_dir.rglob("*") if file.is_file() and HEADER in file.read_text()]

    done, requests = served(FIX, *words, "--temperature", "1", code=1)
    assert ("2 result(s) are stale" in done.stderr, requests) == (True, [])


def test_two_labels_are_two_entries_that_are_compared(bench, served):
    served(FIX, "--prompt-type", "locate", "--label", "step-200")
    served(by_turn(), "--prompt-type", "locate", "--label", "step-100")
    (board,) = summary(bench)["rankings"]
    assert board["ranked"] == ["local:m#step-200", "local:m#step-100"]
    assert (board["comparisons"][0]["difference"], board["warnings"]) == (1, [])


def test_a_server_that_changes_within_an_entry_is_named(bench, served):
    served(by_turn(Say(served_model="first")), "--prompt-type", "locate")
    done, _ = served(by_turn(Say(served_model="second")), "--prompt-type", "advisory")
    warning = "The server of local:m reported 2 model ids (first, second) and had 2 addresses."
    assert warning in " ".join(done.stderr.split())
    assert summary(bench)["rankings"][0]["warnings"][0].startswith(warning)


def test_a_prompt_of_ones_own_is_an_entry_apart_and_can_be_graded_again(bench, served):
    (file := bench.folder / "My Hint.md").write_text("\ufeffIn {a dict}: {cwe}.\r\n{locate}")
    (bench.tasks_dir / toy.TASK_ID / "extra.md").write_text("extra-marker")
    _, requests = served(FIX, "--prompt-type", "advisory", "extra", file.name)
    wanted = {"extra-marker\n", f"In {{a dict}}: CWE-22.\n{toy.TASK_FILES['locate.md']}"}
    assert {request.prompt for request in requests} > wanted
    names = {"local:m", "local:m (own prompt extra)", "local:m (own prompt my-hint)"}
    assert set(summary(bench)["rankings"][0]["ranked"]) == names
    assert [pair["shared_tasks"] for pair in summary(bench)["rankings"][0]["comparisons"]] == [1, 1, 1]
    file.unlink()
    assert "[3/3]" in bench.cli("regrade").stderr


def test_entries_of_different_agents_are_paired_and_each_has_its_own_cost(bench, served):
    bench.configure('[prices."local:m"]\ninput_per_mtok = 10000.0\noutput_per_mtok = 0.0\n')
    served(by_turn(), "--prompt-type", "locate")
    words = ["--agent-command", outside.COMMAND, "--agent-files", outside.AGENT_FILE]
    done, _ = served(by_turn(outside.bash(outside.FIX)), "--prompt-type", "locate", *words)
    assert "$4.00" in done.stdout  # Two probes and two replies, and not the other agent's reply.
    (pair,) = summary(bench)["across_agents"]
    assert (pair["first_agent"], pair["second_agent"], pair["difference"]) == ("tools", "command", -1)
    assert "local:m, command agent" in bench.cli("report").stdout
    assert "have different agents" in (bench.run_dir / "report.html").read_text()


def test_predictions_carry_cost_tokens_and_a_trajectory(bench, served):
    served(FIX, "--prompt-type", "locate")
    bench.cli("export", "--format", "atif")
    (file,) = (bench.folder / "export").rglob("trajectory.json")
    line = {"task_id": toy.TASK_ID, "kind": "patch", "patch": toy.FIX_PATCH}
    lines = [
        line | {"model": "a", "trajectory": str(file)},
        line | {"model": "b", "cost_usd": 1.5, "input_tokens": 70, "output_tokens": 7},
        {
            "instance_id": toy.TASK_ID,
            "model_name_or_path": "c",
            "model_patch": "",
            "trajectory": [1],
            "cost_usd": 2,
        },
    ]
    (bench.folder / "p.jsonl").write_text("\n".join(map(json.dumps, lines)))
    bench.cli("eval", "--predictions", "p.jsonl")
    results = {result.model_id: result for result in load_results(bench.run_dir)}
    kept = {"__all__": {"served_model", "server"}}
    assert (
        results["a"].model_dump(exclude={"turns": kept})["turns"]
        == results["local:m"].model_dump(exclude={"turns": kept})["turns"]
    )
    usage = {model["name"]: model["leaderboard"]["cve"]["usage"] for model in summary(bench)["models"]}
    assert [(usage[name]["cost_usd"], usage[name]["tokens"]) for name in "abc"] == [
        (None, 240),
        (1.5, 77),
        (2, 0),
    ]


@pytest.mark.parametrize(
    ("toml", "words", "message"),
    [
        ("", ["--agent", "claude-code"], "claude-code speaks Messages"),
        ("", ["--agent", "codex-cli", "--model", "control:noop"], "Controls use the default agent's tools"),
        ("", ["--agent", "codex", "--agent-command", "true"], "'codex' names a built-in agent"),
        ("", ["--agent-command", ""], "--agent-command: 'command'"),
        ("", ["--agent-command", f"KEY={KEY} run"], "holds a key"),
        ("", ["--agent-command", "true", "--agent-files", "."], "a folder of its own"),
        ("", ["--agent-command", "true", "--agent-files", "gone"], "do not exist"),
        ("", ["--agent-timeout", "5"], "is for an outside agent"),
        ("", ["--seed", "1", "--model", "anthropic:m"], "takes no seed"),
        ("[extras.'local:m']\nbody = { seed = 3 }", ["--seed", "1"], "Both --seed and the extras"),
        ("[extras.'local:m#a']\nbody = { top_k = 3 }", [], "without its label"),
        ("", ["--top-p", "2"], "--top-p: Input should be less than or equal to 1"),
        ("", ["--label", "a/b"], "--label: use up to 60 letters"),
        ("", ["--system-prompt", "gone.md"], "Cannot read gone.md"),
        ("", ["--prompt-type", f"tasks/{toy.TASK_ID}/locate.md"], "Rename the file"),
        ("[agents.mine]\ncommand = 'x'\nnpm = 'x@latest'", [], "agents.mine.npm"),
        ("[agents.'../x']\ncommand = 'x'", [], "cannot name an agent"),
        ("[extras.'local:m']\nbody = { plugins = [] }", [], "would let the provider fetch the fix"),
        ("[extras.'local:m']\nheaders = { A = '${UNSET_MARKER}' }", [], "needs UNSET_MARKER"),
    ],
)
def test_a_mistake_is_named_before_anything_is_spent(bench, served, toml, words, message):
    bench.configure(toml)
    done, _ = served(FIX, *words, code=2)
    assert message in " ".join(done.stderr.split())
    assert not bench.run_dir.exists()


@pytest.mark.parametrize("backend", ["docker", "kubernetes"], indirect=True)
def test_a_proprietary_agent_is_not_published_unasked(open_bench, backend):
    bench = open_bench(backend)
    with ProviderServer(FIX) as server:
        bench.env = server.env()
        words = (
            ["build", "--push", "--registry", "localhost:9/x"]
            if backend.name == "docker"
            else ["run", "--model", "anthropic:m"]
        )
        assert "--push-proprietary" in bench.cli(*words, "--agent", "claude-code", code=2).stderr
