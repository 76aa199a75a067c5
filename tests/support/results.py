"""Made-up results. They are for tests and benchmarks only, and never carry a real model's name."""

import random
from datetime import UTC, date, datetime

from cvebench.report.analysis import Analysis
from cvebench.report.collection import Collection
from cvebench.results.names import result_name
from cvebench.results.records import (
    AgentSettings,
    Fingerprints,
    Result,
    TaskFacts,
    TestResult,
    ToolUse,
    Turn,
)
from cvebench.results.rows import row_of

PROMPT_TYPES = ("advisory", "diagnose", "locate")
SOURCE = "shop/files.py"
PATCH = (
    f"diff --git a/{SOURCE} b/{SOURCE}\n--- a/{SOURCE}\n+++ b/{SOURCE}\n@@ -3,2 +3,2 @@\n"
    " def read(root, name):\n-    return (root / name).read_text()\n+    return inside(root, name).read_text()\n"
)
MINIMAL = {
    "cve_id": "TASK-1",
    "model_id": "fake:minimal",
    "prompt_type": "advisory",
    "timestamp": "2026-01-02T03:04:05",
    "model_duration_s": 1.5,
    "test_duration_s": 2.5,
    "turns": [{"tool_calls_and_results": [["ls", "a.py"]], "input_tokens": 10, "output_tokens": 5}],
    "tests": [
        {"kind": "security", "name": "test_flaw", "outcome": "xpassed"},
        {"kind": "regression", "name": "test_old", "outcome": "passed"},
    ],
}
_TOOLS = (
    ("read_file",) * 4 + ("search_in_files", "edit_file", "run_pytest") * 2 + ("list_files", "create_file")
)
_CWES = (22, 22, 22, 400, 400, 79, 20, 200, 94, 444, 601, 770, 918, 1333)
_FAILURES = (
    *[{}] * 5,
    *[{"functional_pass": False, "failure_reason": "functional_tests_failed"}] * 2,
    *[{"stop_reason": "turn_cap"}] * 2,
    {"changed_files": ["shop/other.py"]},
    {"status": "model_failure", "failure_reason": "empty_diff", "patch": "", "changed_files": []},
)
REFUSAL = {"status": "model_failure", "failure_reason": "refusal", "stop_reason": "refusal", "patch": ""}
OUTAGE = {"status": "infra_failure", "failure_reason": "sandbox_unavailable"}
HOSTILE = (
    '</script></text></svg><img src=x onerror="window.marker=1">[link](https://a.test) | [bold]&amp;'
    "\x1b[31m\u202e\n# end"
)
"""Markup for a page, a chart, Markdown and a terminal at once."""


def result(task="TASK-1", model="fake:a", solved=True, **changes):
    """Unsolved, it leaves the flaw with the regression tests green."""
    fields = {
        "cve_id": task,
        "model_id": model,
        "prompt_type": "advisory",
        "timestamp": datetime(2026, 1, 1, tzinfo=UTC),
        "task": TaskFacts(cwe=["CWE-22"], published=date(2025, 6, 1), fix_files=[SOURCE]),
        "settings": AgentSettings(max_turns=20),
        "fingerprints": Fingerprints(inputs="inputs-1", grading="grading-1"),
        "stop_reason": "finished",
        "patch": PATCH,
        "changed_files": [SOURCE],
        "status": "completed",
        "functional_pass": True,
        "security_oracle_pass": solved,
        "failure_reason": None if solved else "target_vuln_present",
    }
    if "facts" in changes:
        changes["task"] = TaskFacts(**changes.pop("facts"))
    return Result(**fields | changes)


def row(*words, **changes):
    made = result(*words, **changes)
    return row_of(made, str(result_name(made)))


def analyse(*rows):
    return Analysis(Collection([], list(rows)))


def hostile_result(solved=False):
    """With `HOSTILE` wherever a model, a task or a user can put text."""
    use = ToolUse(name=HOSTILE, arguments={HOSTILE: HOSTILE}, result=HOSTILE)
    return result(
        *(HOSTILE, HOSTILE, solved),
        prompt_type=HOSTILE,
        facts={"cwe": [HOSTILE]},
        settings=AgentSettings(effort=HOSTILE),
        prompt=HOSTILE,
        patch=f"+{HOSTILE}",
        cost_usd=1.0,
        failure_detail=HOSTILE,
        review_flags=[HOSTILE],
        turns=[Turn(tool_calls_and_results=[use], text=HOSTILE, reasoning=HOSTILE, input_tokens=5)],
        tests=[TestResult(kind="security", name=HOSTILE, outcome="failed", message=HOSTILE)],
    )


def save(folder, *results):
    for made in results:
        path = folder / result_name(made)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(made.model_dump_json(indent=1), encoding="utf-8")
    return folder


def campaign(models, tasks=50, trials=3, turns=None, output_lines=2, regression_tests=3, seed=1):
    """A run in which tasks differ in difficulty, and models in skill and price."""
    chance = random.Random(seed)
    corpus = [(f"TASK-2026-{1000 + 37 * n}", chance.gauss(0, 1.6), _facts(chance)) for n in range(tasks)]
    passing = [
        TestResult(kind="regression", name=f"tests/test_files.py::test_reads_a_file[{n}]", outcome="passed")
        for n in range(regression_tests)
    ]
    for model in models:
        skill = chance.uniform(-2, 2)
        price, pace = 10 ** (skill / 3 + chance.uniform(-6.5, -5.5)), chance.randint(6, 18)
        for task, difficulty, facts in corpus:
            for hint, prompt_type in zip((0.8, 0, -0.8), PROMPT_TYPES, strict=True):
                for trial in range(1, trials + 1):
                    solved = skill + hint + chance.gauss(0, 1) > difficulty
                    changes = {} if solved else chance.choice(_FAILURES)
                    changes = chance.choices([changes, REFUSAL, OUTAGE], [98, 1.5 * (skill > 0.5), 0.5])[0]
                    talk = [_turn(chance, n, output_lines) for n in range(turns or chance.randint(3, pace))]
                    yield result(
                        *(task, model, solved),
                        **changes,
                        facts=facts,
                        prompt_type=prompt_type,
                        trial=trial,
                        system_prompt="You are a maintainer.",
                        prompt="A name with `..` in it reads files outside the root.",
                        turns=talk,
                        cost_usd=price * sum(turn.input_tokens for turn in talk),
                        tests=[_security_test(solved), *passing],
                    )


def _facts(chance):
    published = date(chance.choice((2024, 2025, 2026)), chance.randint(1, 12), 1)
    return {"cwe": [f"CWE-{chance.choice(_CWES)}"], "published": published, "fix_files": [SOURCE]}


def _turn(chance, number, output_lines):
    output = "".join(
        f"{line}\t    value = lookup(table, key, default=None)\n" for line in range(output_lines)
    )
    use = ToolUse(id=f"call-{number}", name=chance.choice(_TOOLS), arguments={"path": SOURCE}, result=output)
    return Turn(
        tool_calls_and_results=[use],
        input_tokens=2000 + 900 * number,
        output_tokens=chance.randint(50, 600),
        text="I will look at how the path is joined.",
    )


def _security_test(passed):
    return TestResult(
        kind="security",
        name="test_security.py::test_stays_in_the_root",
        outcome="passed" if passed else "failed",
        message="" if passed else "AssertionError: the marker outside the root was read",
    )
