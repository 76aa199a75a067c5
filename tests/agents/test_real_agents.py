"""Other people's agents, freshly installed, solve a real task under a scripted model.

They are large downloads, so they run only where CVE_BENCH_TEST_AGENTS names them.
"""

import base64
import json
import os
import zlib

import pytest

from cvebench.resources import TASKS_DIR
from cvebench.tasks.corpus import Corpus
from tests.support.bench import Bench
from tests.support.provider_server import KEY, ProviderServer, Say

TASK = "CVE-2024-53861"
WRITE = (
    "import base64, sys, zlib; open(sys.argv[1], 'wb').write(zlib.decompress(base64.b64decode(sys.argv[2])))"
)
LOOK = "python -c 'import jwt, sys; print(sys.prefix, jwt.__file__)'; env"


def shell_call(request, command):
    if "exec_command" in request.tools:
        return Say(calls=[("exec_command", {"cmd": command})])
    return Say(calls=[("Bash" if "Bash" in request.tools else "bash", {"command": command})])


def fixing(source):
    fixed = {path: zlib.compress(source.reference_sides(path)[1]) for path in source.fix_files}
    writes = [f'python -c "{WRITE}" {path} {base64.b64encode(data).decode()}' for path, data in fixed.items()]

    def script(request):
        if request.is_probe:
            return Say("OK")
        commands = [LOOK, " && ".join(writes)]
        commands += ["echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"] if "bash" in request.tools else []
        return (
            shell_call(request, commands[request.turn - 1]) if request.turn <= len(commands) else Say("Done.")
        )

    return script


@pytest.mark.parametrize(
    ("agent", "model"),
    [
        ("claude-code", "anthropic:claude-opus-4-8"),
        ("codex-cli", "openai:gpt-5.5"),
        ("mini-swe-agent", "local:scripted"),
        ("mini-swe-agent", "openai:gpt-5.5"),
        ("mini-swe-agent", "anthropic:claude-opus-4-8"),
    ],
)
def test_a_real_agent_solves_a_real_task(tmp_path, cache_dir, backend, agent, model):
    if agent not in os.environ.get("CVE_BENCH_TEST_AGENTS", "").split():
        pytest.skip("CVE_BENCH_TEST_AGENTS does not name this agent.")
    bench = Bench(tmp_path, cache_dir, backend.name)
    bench.configure()
    words = ["--tasks-dir", TASKS_DIR, "--task", TASK, "--agent", agent]
    if backend.name == "kubernetes":
        bench.cli("build", *words, "--push", "--push-proprietary")
    with ProviderServer(fixing(Corpus(TASKS_DIR, cache_dir).source(TASK)), is_strict=False) as server:
        bench.env = server.env()
        bench.run(*words, "--model", model)
    (file,) = bench.run_dir.glob("cve__*/*.json")
    result = json.loads(file.read_text())
    assert (result["solved"], result["stop_reason"], result["refused_requests"]) == (True, "finished", [])
    assert result["changed_files"] == result["task"]["fix_files"]
    assert result["ignored_files"] == []
    assert len(result["turns"]) == server.bill["requests"] - 1 == 3
    assert sum(turn["input_tokens"] for turn in result["turns"]) == 300
    seen = result["turns"][0]["tool_calls_and_results"][0]["result"]
    assert "/opt/venv /repo/jwt/__init__.py" in seen
    assert "PROMPT_FILE" in seen
    assert KEY not in seen
    assert result["system_prompt"]
    assert result["prompt"].strip() in result["turns"][0]["user_text"]
