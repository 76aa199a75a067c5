"""A result without its transcript: all that plans and metrics need, and small enough to hold thousands."""

from collections import Counter
from datetime import UTC, datetime
from http import HTTPStatus

from cvebench.results.records import (
    AgentSettings,
    AttemptKey,
    Fingerprints,
    Result,
    Status,
    StopReason,
    TaskFacts,
)


class Row(AttemptKey):
    file: str
    """From the run folder."""
    timestamp: datetime
    """Always with a zone, so that any two can be compared. A result without one is taken as UTC."""
    task: TaskFacts
    settings: AgentSettings
    fingerprints: Fingerprints
    status: Status
    failure_reason: str | None
    stop_reason: StopReason | None
    solved: bool | None
    flaws_closed_share: float | None
    functional_pass: bool | None
    security_oracle_pass: bool | None
    new_vuln_introduced: bool | None
    target_secure_success: bool | None
    strict_secure_success: bool | None
    changed_files: list[str]
    ignored_files: list[str]
    review_flags: list[str] | None
    """None where the candidate was not examined: on another benchmark, or by an earlier version."""
    environment: dict[str, str]
    limits: dict[str, float]
    model_duration_s: float
    test_duration_s: float
    cost_usd: float | None
    has_candidate: bool
    """The agent finished, so the attempt can be graded again without it."""
    has_edit: bool | None
    """None where the result holds no candidate to tell by."""
    turn_count: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    tool_calls: dict[str, int]
    served_models: list[str]
    servers: list[str]
    has_own_prompt: bool
    forbidden_requests: int
    malformed_calls: int
    """Turns with a call that could not be read."""
    all_calls_refused: bool
    """It tried to use tools, and no call worked."""


_COPIED = Row.model_fields.keys() & Result.model_fields.keys() - {"timestamp", "review_flags"}


def row_of(result: Result, file: str) -> Row:
    turns, candidate = result.turns, result.candidate
    content = candidate.patch or candidate.files or candidate.completion or candidate.worktree
    uses = [use for turn in turns for use in turn.tool_calls_and_results]
    malformed_calls = sum(turn.malformed_call for turn in turns)
    was_examined = result.dataset == "cve" and "review_flags" in result.model_fields_set
    return Row(
        **{name: getattr(result, name) for name in _COPIED},
        file=file,
        timestamp=result.timestamp.replace(tzinfo=result.timestamp.tzinfo or UTC),
        review_flags=result.review_flags if was_examined or result.review_flags else None,
        has_candidate=candidate.exists,
        has_edit=bool(content) if candidate.exists else None,
        turn_count=len(turns),
        **dict(result.total_tokens),
        served_models=sorted({turn.served_model for turn in turns if turn.served_model}),
        servers=sorted({turn.server for turn in turns if turn.server}),
        forbidden_requests=sum(one.status == HTTPStatus.FORBIDDEN for one in result.refused_requests),
        tool_calls=dict(Counter(use.name for use in uses)),
        malformed_calls=malformed_calls,
        all_calls_refused=bool(uses or malformed_calls) and all(use.is_error for use in uses),
    )
