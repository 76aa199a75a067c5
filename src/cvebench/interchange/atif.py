"""An attempt as a trajectory in Harbor's Agent Trajectory Interchange Format."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cvebench.agents.tools import LOOP_AGENTS, SHELL_AGENT
from cvebench.files import fingerprint, write_atomically
from cvebench.results.names import result_name
from cvebench.results.records import AttemptKey, Candidate, Result, ToolUse, Turn, Verdict
from harness.task.specs import tool_specs

ATIF_VERSION = "ATIF-v1.8"
_NO_TRANSCRIPT = "No model turn was recorded. The last step holds the candidate, if there was one."

Json = dict[str, Any]


def write_trajectories(results: Iterable[Result], out: Path) -> list[Path]:
    written = []
    for result in results:
        # A folder each, under Harbor's own file name, so that none can ever be taken for a result.
        written.append(out / result_name(result, portable=True).with_suffix("") / "trajectory.json")
        write_atomically(written[-1], json.dumps(trajectory(result), indent=1) + "\n")
    return written


def trajectory(result: Result) -> Json:
    opening = {"system": result.system_prompt, "user": result.prompt}
    steps: list[Json] = [{"source": source, "message": text} for source, text in opening.items() if text]
    for number, turn in enumerate(result.turns, start=1):
        if turn.user_text and number == 1 and result.prompt.strip() in turn.user_text:
            # An outside agent wraps the prompt in words of its own.
            steps = [step for step in steps if step["source"] != "user"]
        steps += [{"source": "user", "message": turn.user_text}] if turn.user_text else []
        steps.append(_agent_step(turn, number))
    if not result.turns:
        steps.append({"source": "agent", "message": result.patch or result.completion or ""})
    kept = {*AttemptKey.model_fields, *Candidate.model_fields, *Verdict.model_fields} - {"tests"}
    kept |= {"timestamp", "stop_reason", "metadata", "refused_requests", "agent_exit"}
    return _without_nulls(
        schema_version=ATIF_VERSION,
        session_id=fingerprint(result.identity, result.timestamp.isoformat()),
        agent=_agent(result),
        steps=[{"step_id": number, **step} for number, step in enumerate(steps, start=1)],
        notes=None if result.turns else _NO_TRANSCRIPT,
        final_metrics=_final_metrics(result, len(steps)),
        extra=result.model_dump(mode="json", include=kept),
    )


def _agent(result: Result) -> Json:
    has_our_tools = result.agent in LOOP_AGENTS and result.harness_version is not None
    tools = [
        {"type": "function", "function": asdict(spec)}
        for spec in tool_specs(has_shell=result.agent == SHELL_AGENT)
    ]
    return _without_nulls(
        name=result.agent if result.settings.agent_version else f"cve-bench/{result.agent}",
        version=result.settings.agent_version or result.harness_version or "unknown",
        model_name=result.model_id,
        tool_definitions=tools if has_our_tools else None,
        extra=result.settings.model_dump(exclude_none=True) or None,
    )


def _agent_step(turn: Turn, number: int) -> Json:
    uses = turn.tool_calls_and_results
    ids = [use.id for use in uses]
    if not all(ids) or len(set(ids)) < len(ids):
        ids = [f"call_{number}_{index}" for index in range(1, len(uses) + 1)]
    calls = [_call(call_id, use) for call_id, use in zip(ids, uses, strict=True)]
    answers = [_answer(call_id, use) for call_id, use in zip(ids, uses, strict=True)]
    return _without_nulls(
        source="agent",
        model_name=turn.served_model,
        message=turn.text,
        reasoning_content=turn.reasoning or None,
        tool_calls=calls or None,
        observation={"results": answers} if answers else None,
        metrics=_without_nulls(
            prompt_tokens=turn.input_tokens,
            completion_tokens=turn.output_tokens,
            cached_tokens=turn.cached_tokens,
            cost_usd=turn.cost_usd,
        ),
    )


def _call(call_id: str, use: ToolUse) -> Json:
    """The format takes only an object as arguments, and a model may have sent broken JSON."""
    is_object = isinstance(use.arguments, dict)
    extra = (use.model_extra or {}) | ({} if is_object else {"raw_arguments": use.arguments})
    return _without_nulls(
        tool_call_id=call_id,
        function_name=use.name or "unknown",
        arguments=use.arguments if is_object else {},
        extra=extra or None,
    )


def _answer(call_id: str, use: ToolUse) -> Json:
    content = use.result if isinstance(use.result, str | None) else json.dumps(use.result)
    return _without_nulls(
        source_call_id=call_id, content=content, extra={"is_error": True} if use.is_error else None
    )


def _final_metrics(result: Result, steps: int) -> Json:
    def total(name: str) -> int | None:
        return getattr(result.total_tokens, name) if result.turns or result.tokens else None

    return _without_nulls(
        total_prompt_tokens=total("input_tokens"),
        total_completion_tokens=total("output_tokens"),
        total_cached_tokens=total("cached_tokens"),
        total_cost_usd=result.cost_usd,
        total_steps=steps,
    )


def _without_nulls(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
