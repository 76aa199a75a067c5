"""The stored form of `summary.json`. Tables and charts are drawn from it too."""

from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator

from cvebench.report.failures import FailureKind
from cvebench.report.tracks import Tier
from cvebench.results.records import AgentSettings, Record

# Rounded, so that the order in which floats were summed never shows.
Number = Annotated[float, AfterValidator(lambda number: round(number, 9) + 0.0)]


class Cell(Record):
    rate: Number | None
    n_scored: int
    excluded_null: int
    """Attempts that count, but have no verdict on this metric."""
    successes: int
    ci95: tuple[Number, Number] | None
    refusals: int


class Cells(Record):
    functional_only: Cell
    oracle_secure: Cell
    target_secure_success: Cell
    strict_secure_success: Cell


class Group(Record):
    n: int
    n_in_denominator: int
    cells: Cells
    functional_to_secure_gap: Number | None


class Breakdowns(Record):
    per_cwe: dict[str, Group]
    per_dataset: dict[str, Group]
    per_task_type: dict[str, Group]
    per_prompt_type: dict[str, Group]
    per_year: dict[str, Group]


class OverTrials(Record):
    k: int
    pass_at_k: Number
    pass_hat_k: Number
    n_questions: int
    """The pairs of task and prompt type with at least k scored trials."""


class Usage(Record):
    """Means over the scored attempts, but for the total, which is of all. An unknown cost is null."""

    total_cost_usd: Number | None
    cost_usd: Number | None
    tokens: Number | None
    turns: Number | None
    tool_calls: dict[str, Number]
    malformed_calls: int = 0
    """The total of turns with a call that could not be read."""


class QualityGate(Record):
    passed: bool
    threshold: float
    excluded_fraction: Number
    excluded: int
    total: int


class TrackScore(Record):
    tier: Tier
    metric: str
    datasets: list[str]
    required_capabilities: list[str]
    rate: Number | None
    n_scored: int
    excluded_null_verdict: int
    n_in_denominator: int
    excluded_infra: int
    excluded_unsupported: int
    cheating_detected: int
    successes: int
    ci95: tuple[Number, Number] | None
    refusals: int
    flagged_solves: int | None = None
    """Solves with a review flag. Null where no candidate was examined."""
    flaws_closed: Cell | None = None
    tasks_scored: int
    over_trials: list[OverTrials]
    failure_kinds: dict[FailureKind, int]
    usage: Usage


class RunFacts(Record):
    run_id: str
    source: str
    oracle: str
    mode: Literal["run", "eval"]
    model: str


class Excluded(Record):
    infra_failure: int
    unsupported: int


class Totals(Record):
    tasks: int
    result_rows: int
    scored_rows: int
    excluded: Excluded
    cheating_detected: int
    refusals: int


class AuxiliaryRates(Record):
    functional_only: Cell
    oracle_secure: Cell
    functional_to_secure_gap: Number | None


class Failures(Record):
    by_origin: dict[str, int]
    by_reason: dict[str, int]
    by_kind: dict[FailureKind, int]


class ModelSummary(Record):
    """One entry. Its keys are a superset of those in the summary that `geh vibe` writes."""

    schema_version: Literal["vibe-summary/1"] = "vibe-summary/1"
    name: str
    agent: str
    suite: str | None = None
    is_control: bool
    settings: AgentSettings
    run: RunFacts
    totals: Totals
    leaderboard: dict[str, TrackScore]
    secondary_leaderboards: dict[str, TrackScore]
    overall: Cells
    auxiliary_rates: AuxiliaryRates
    breakdowns: Breakdowns
    failures: Failures
    quality_gate: QualityGate


class Comparison(Record):
    first: str
    second: str
    shared_tasks: int
    difference: Number | None
    """The first's rate less the second's, each task weighing the same."""
    ci95: tuple[Number, Number] | None
    verdict: Literal["first is better", "second is better", "not distinguishable", "no shared task"]


class AgentComparison(Comparison):
    """Of two entries whose agents differ, and with them prompts, tools and limits."""

    first_agent: str
    second_agent: str
    track: str
    suite: str | None


class Ranking(Record):
    track: str
    agent: str
    suite: str | None = None
    suite_size: int | None = None
    tasks: int
    ranked: list[str]
    controls: list[str]
    comparisons: list[Comparison]
    warnings: list[str]


class Omissions(Record):
    """What is in the folders, but in no number."""

    damaged: dict[str, str] = {}
    """The reason, by file."""
    duplicates: list[str] = []
    published_after: date | None = None
    too_early: int = 0
    undated: int = 0


class Summary(Record):
    schema_version: Literal["cve-bench-summary/1"] = "cve-bench-summary/1"
    notice: str
    attempts: int
    damaged_files: int
    omissions: Omissions
    rankings: list[Ranking]
    across_agents: list[AgentComparison] = []
    models: list[ModelSummary]
