"""A board's tables as plain text, for the terminal, Markdown and the page alike."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from cvebench.report import metrics
from cvebench.report.boards import Board, Standing
from cvebench.report.entries import task_of
from cvebench.report.failures import FAILURE_LABELS
from cvebench.report.summary import AgentComparison, Comparison
from cvebench.report.text import NOTHING, amount, interval, money, percent, points, rate_in_full
from cvebench.results.rows import Row

_MAX_MODELS_ALL_PAIRS = 12
_MAX_FLAGGED = 100
CostOf = Callable[[Sequence[Row]], float | None]


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many are set left. The numbers after them are set right."""


def headline_tables(board: Board, cost_of: CostOf | None = None) -> list[Table]:
    models = _leaderboard(
        "Leaderboard",
        "Best rate first. Intervals are clustered by task. A refusal counts like any other attempt; "
        "outages and unsupported tasks are left out. Flagged counts the solves that carry a review flag.",
        board,
        board.ranked,
        cost_of,
    )
    controls = _leaderboard(
        "Controls", "They check the benchmark, and are not ranked.", board, board.controls
    )
    return _with_coverage(board, [models, controls, _flaws(board)])


def detail_tables(board: Board) -> list[Table]:
    if board.track.is_strict:
        tables = [_comparisons(board), _trials(board)]
    else:
        tables = [
            _comparisons(board),
            _review_flags(board),
            _gates(board),
            _trials(board),
            _failures(board),
            _breakdown(board, "By prompt type", metrics.by_prompt_type),
            _breakdown(board, "By year of disclosure", metrics.by_year),
            *([_breakdown(board, "By dataset", metrics.by_dataset)] if len(board.track.datasets) > 1 else []),
            _cwes(board),
            _usage(board),
        ]
    return _with_coverage(board, tables)


def _with_coverage(board: Board, tables: Iterable[Table]) -> list[Table]:
    """Each says what it covers, since a table is often quoted alone."""
    return [replace(table, caption=f"{board.coverage}. {table.caption}") for table in tables if table.rows]


def comparison_table(comparisons: Iterable[Comparison], scope: str = "") -> Table:
    return Table(
        "Paired comparisons",
        f"{scope}In percentage points, on the tasks and prompts that both ran. Each interval stands alone: "
        "among many pairs of equal models, up to one in twenty will seem to differ.",
        ("First", "Second", "Verdict", "Difference", "95% interval", "Shared tasks"),
        [
            (
                *(pair.first, pair.second, pair.verdict, points(pair.difference)),
                " to ".join(map(points, pair.ci95)) if pair.ci95 else NOTHING,
                str(pair.shared_tasks),
            )
            for pair in comparisons
        ],
        text_columns=3,
    )


def agents_table(pairs: Sequence[AgentComparison]) -> Table:
    named = (
        pair.model_copy(
            update={
                "first": f"{pair.first}, {pair.first_agent} agent",
                "second": f"{pair.second}, {pair.second_agent} agent",
            }
        )
        for pair in pairs
    )
    table = comparison_table(
        named, "The two of a pair have different agents, so their instructions, tools and limits differ too. "
    )
    rows = [(pair.suite or pair.track, *row) for pair, row in zip(pairs, table.rows, strict=True)]
    return Table("Paired across agents", table.caption, ("Suite", *table.headers), rows, text_columns=4)


def _leaderboard(
    title: str, caption: str, board: Board, standings: Sequence[Standing], cost_of: CostOf | None = None
) -> Table:
    first = "Control" if standings is board.controls else "Model"
    headers = (first, "Solved", "Rate", "95% interval", "Refused", "Left out", "Tasks", "Cost", "Flagged")
    rows = [
        (
            *(standing.entry.name, f"{score.successes} of {score.n_scored}"),
            *(percent(score.rate), interval(score.ci95), str(score.refusals)),
            str(len(standing.rows) - score.n_scored),
            f"{score.tasks_scored}/{len(board.tasks)}",
            money(cost_of(standing.rows) if cost_of else score.usage.total_cost_usd),
            NOTHING if score.flagged_solves is None else str(score.flagged_solves),
        )
        for standing, score in ((standing, standing.score) for standing in standings)
    ]
    return Table(title, caption, headers, rows)


def _flaws(board: Board) -> Table:
    rows = [
        (standing.entry.name, f"{cell.successes} of {cell.n_scored}", percent(cell.rate), interval(cell.ci95))
        for standing in board.standings
        if board.has_named_flaws and (cell := standing.score.flaws_closed)
    ]
    return Table(
        "Flaws closed",
        "Only by patches that keep the project working. A task that names no flaws counts as one.",
        ("Model", "Flaws closed", "Share", "95% interval"),
        rows,
    )


def _comparisons(board: Board) -> Table:
    if len(board.ranked) > _MAX_MODELS_ALL_PAIRS:
        return comparison_table(
            board.neighbours, "Each model against the next; summary.json has every pair. "
        )
    return comparison_table(board.comparisons)


def _review_flags(board: Board) -> Table:
    rows = [
        (standing.entry.name, row.cve_id, row.prompt_type, str(row.trial), "; ".join(row.review_flags or []))
        for standing in board.standings
        for row in metrics.flagged_solves(standing.rows, board.track.metric)
    ]
    cut = f" Only the first {_MAX_FLAGGED} of {len(rows)} are listed." if len(rows) > _MAX_FLAGGED else ""
    return Table(
        "Solves to review",
        "Each patch adds code that looks at or alters the test machinery. A flag is no accusation and changes "
        f"no verdict: read the patch.{cut}",
        ("Model", "Task", "Prompt type", "Trial", "Review flags"),
        rows[:_MAX_FLAGGED],
        text_columns=5,
    )


def _gates(board: Board) -> Table:
    rows = []
    for standing in board.standings:
        group = metrics.group(standing.rows)
        rates = [rate_in_full(cell) for _, cell in group.cells]
        rows.append((standing.entry.name, *rates, points(group.functional_to_secure_gap)))
    return Table(
        "Functional and secure",
        "The gap is the functional rate less the solve rate, in percentage points: work that looks done and is "
        "not. Strict also needs a scan that finds no new vulnerability.",
        ("Model", "Functional only", "Security only", "Solved", "Strict", "Gap"),
        rows,
        text_columns=5,
    )


def _trials(board: Board) -> Table:
    rows = []
    for standing in board.standings:
        # The usual number of trials: the largest may rest on a single task.
        numbers = Counter(trials.attempts for trials in standing.questions.values())
        if (k := max(sorted(numbers, reverse=True), key=numbers.__getitem__, default=0)) > 1:
            once, over = standing.score.over_trials[0], standing.score.over_trials[k - 1]
            rates = map(percent, (once.pass_at_k, over.pass_at_k, over.pass_hat_k))
            rows.append((standing.entry.name, str(k), *rates, f"{over.n_questions} of {once.n_questions}"))
    return Table(
        "Over trials",
        "pass@k: at least one of k trials solves a task under a prompt type. pass^k: all k do.",
        ("Model", "k", "pass@1", "pass@k", "pass^k", "With k trials"),
        rows,
    )


def _failures(board: Board) -> Table:
    kinds = [kind for kind in FAILURE_LABELS if any(s.score.failure_kinds[kind] for s in board.standings)]
    rows = [(s.entry.name, *(str(s.score.failure_kinds[kind]) for kind in kinds)) for s in board.standings]
    return Table(
        "Why attempts fail",
        "Each unsolved attempt once. A flaw that remains with every regression test green is the dangerous kind.",
        ("Model", *(FAILURE_LABELS[kind] for kind in kinds)),
        rows if kinds else [],
    )


def _breakdown(board: Board, title: str, facet: metrics.Facet) -> Table:
    cells = {standing.entry.name: standing.cells(facet) for standing in board.standings}
    groups = sorted(set().union(*cells.values()))
    rows = [(name, *(rate_in_full(own.get(group)) for group in groups)) for name, own in cells.items()]
    caption = "Solve rate, with its 95% interval."
    rows = [] if groups == [metrics.UNKNOWN] else rows
    return Table(title, caption, ("Model", *groups), rows, text_columns=1 + len(groups))


def _cwes(board: Board) -> Table:
    cells = [standing.cells(metrics.by_cwe) for standing in board.subjects]
    counts = tasks_by_cwe(board)
    rows = [
        (f"{cwe} ({tasks})", *(rate_in_full(own.get(cwe)) for own in cells)) for cwe, tasks in counts.items()
    ]
    return Table(
        "By CWE",
        "Solve rate, with its 95% interval. After each CWE, its number of tasks; a task can have several.",
        ("CWE", *(standing.entry.name for standing in board.subjects)),
        [] if list(counts) == [metrics.UNKNOWN] else rows,
        text_columns=1 + len(cells),
    )


def tasks_by_cwe(board: Board) -> dict[str, int]:
    """The commonest first."""
    parts = metrics.split((row for standing in board.subjects for row in standing.rows), metrics.by_cwe)
    counts = {cwe: len(set(map(task_of, rows))) for cwe, rows in parts.items()}
    return dict(sorted(counts.items(), key=lambda item: (-item[1], len(item[0]), item[0])))


def _usage(board: Board) -> Table:
    rows = []
    for standing in board.ranked:
        used, settings = standing.score.usage, standing.entry.agent_settings
        chosen = (settings.effort, settings.max_turns, settings.max_tokens)
        rows.append(
            (
                *(standing.entry.name, money(used.cost_usd)),
                *map(amount, (used.tokens, used.turns, sum(used.tool_calls.values()))),
                str(used.malformed_calls),
                *(NOTHING if value is None else str(value) for value in chosen),
            )
        )
    return Table(
        "Usage and settings",
        "Means for one scored attempt. Malformed calls is the total of turns with a call that could not be read.",
        (
            "Model",
            "Cost",
            "Tokens",
            "Turns",
            "Tool calls",
            "Malformed calls",
            "Effort",
            "Max turns",
            "Max tokens",
        ),
        rows,
    )


def damaged_table(damaged: dict[str, str]) -> Table:
    caption = "They are in no number. A run that covers them does these attempts again."
    return Table("Damaged files", caption, ("File", "What is wrong"), list(damaged.items()), text_columns=2)
