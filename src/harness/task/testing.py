"""The `run_pytest` tool."""

import json
from collections.abc import Sequence
from typing import Any

from harness import layout
from harness.limits import clip
from harness.process import read_report
from harness.runner import PytestRunner
from harness.workspace import Workspace

MAX_FAILURES = 20
_MESSAGE_CHARS = 300
_OUTPUT_CHARS = 8000
_REPORT = layout.SCRATCH / "report.json"
_OPTIONS = (
    f"-q --tb=short --json-report --json-report-file={_REPORT} "
    "--json-report-omit collectors log streams warnings keywords traceback "
    # Without this, the report hides a failed subTest that is followed by a passing one.
    "-o verbosity_subtests=0"
)


def run_pytest(workspace: Workspace, runner: PytestRunner, args: Sequence[str]) -> str:
    if any("\0" in argument for argument in args):
        raise ValueError("An argument holds a null character.")
    with workspace.restored_after():
        runner.prepare()
        finished = runner.run(args, _OPTIONS)
    report: dict[str, Any] = {"exit_code": finished.exit_code}
    if finished.breach == "timeout":
        report["error"] = f"Stopped at the limit of {runner.allowance.timeout_s:g} s. Run fewer tests."
    elif finished.breach == "memory":
        report["error"] = f"Killed, most likely at the memory limit of {runner.allowance.memory_mb} MB."
    report |= _trim(read_report(_REPORT))
    report["output"] = clip(finished.output, _OUTPUT_CHARS)
    return json.dumps(report, ensure_ascii=False)


def _trim(data: bytes) -> dict[str, Any]:
    try:
        report = json.loads(data)
        failed = [test for test in report["tests"] if test["outcome"] in ("failed", "error")]
        failures = [_failure(test) for test in failed[:MAX_FAILURES]]
        return {"summary": report["summary"], "failures": failures}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {"summary": "pytest wrote no report; see the output."}


def _failure(test: dict[str, Any]) -> dict[str, str]:
    stages = (test.get(stage, {}) for stage in ("setup", "call", "teardown"))
    message = next((stage["crash"]["message"] for stage in stages if "crash" in stage), "")
    return {"test": clip(test["nodeid"], _MESSAGE_CHARS), "message": clip(message, _MESSAGE_CHARS)}
