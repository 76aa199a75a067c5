"""What each chart shows of a board."""

from collections.abc import Callable
from itertools import cycle
from math import inf

from cvebench.report import metrics
from cvebench.report.boards import Board, Standing
from cvebench.report.charts.bars import Bar, BarGroup, Segment, draw_bars
from cvebench.report.charts.canvas import Canvas
from cvebench.report.charts.heat import Square, draw_heat
from cvebench.report.charts.palette import BLUE, FAILURE_COLOURS, GREY, SERIES
from cvebench.report.charts.scatter import Point, draw_scatter
from cvebench.report.entries import task_of
from cvebench.report.failures import FAILURE_LABELS
from cvebench.report.summary import Cell, TrackScore
from cvebench.report.tables import tasks_by_cwe
from cvebench.report.text import NOTHING, amount, money, percent, rate_in_full

_INTERVALS = "Whiskers are 95% intervals, clustered by task."
_OTHER_TOOLS = "other"


def charts_of(board: Board, *, with_grid: bool = True) -> list[Canvas]:
    """A chart that would show nothing, such as the cost of controls, is left out."""
    if not any(standing.score.n_scored for standing in board.standings):
        return []
    if board.track.is_strict:
        return [_solve_rate(board)]
    charts = (
        _solve_rate(board),
        _by_prompt_type(board),
        _failure_kinds(board),
        _task_grid(board) if with_grid else None,
        _by_cwe(board),
        _against(board, "cost", "Cost", money, lambda score: score.usage.cost_usd),
        _against(board, "tokens", "Tokens", amount, lambda score: score.usage.tokens),
        _turns(board),
        _tool_use(board),
    )
    return [chart for chart in charts if chart]


def _subtitle(board: Board, note: str) -> str:
    if board.ranked:
        return f"{board.title}: {board.coverage}. {note}"
    return f"Controls, not models: scripted edits that check the benchmark, on {board.coverage}. {note}"


def _headed(board: Board, name: str, title: str, note: str) -> Canvas:
    canvas = Canvas(name, title)
    canvas.heading(_subtitle(board, note))
    return canvas


def _rate_bar(cell: Cell | TrackScore | None, colour: str, more: str = "") -> Bar:
    if cell is None or cell.rate is None:
        return Bar([], "not scored")
    return Bar([Segment(cell.rate, colour)], rate_in_full(cell) + more, cell.ci95)


def _solve_rate(board: Board) -> Canvas:
    has_both = board.ranked and board.controls
    note = _INTERVALS + (" Controls, in grey, are not ranked." if has_both else "")
    canvas = _headed(
        board, "solve_rate", "Solve rate" if board.ranked else "Solve rate of the controls", note
    )
    groups = []
    for standing in board.standings:
        score, gate = standing.score, metrics.quality_gate(standing.rows)
        more = (
            f", {score.tasks_scored}/{len(board.tasks)} tasks"
            if score.tasks_scored < len(board.tasks)
            else ""
        )
        more += "" if gate.passed else f", {percent(gate.excluded_fraction)} left out"
        colour = GREY if has_both and standing.entry.is_control else BLUE
        groups.append(BarGroup(standing.entry.name, [_rate_bar(score, colour, more)]))
    draw_bars(canvas, groups, percent, limit=1)
    return canvas


def _by_prompt_type(board: Board) -> Canvas:
    cells = {standing.entry.name: standing.cells(metrics.by_prompt_type) for standing in board.subjects}
    colours = dict(zip(sorted(set().union(*cells.values())), cycle(SERIES)))
    canvas = _headed(board, "prompt_types", "Solve rate by prompt type", _INTERVALS)
    canvas.legend(colours.items())
    groups = [
        BarGroup(name, [_rate_bar(own.get(prompt_type), colour) for prompt_type, colour in colours.items()])
        for name, own in cells.items()
    ]
    draw_bars(canvas, groups, percent, limit=1)
    return canvas


def _failure_kinds(board: Board) -> Canvas | None:
    kinds = [kind for kind in FAILURE_LABELS if any(s.score.failure_kinds[kind] for s in board.subjects)]
    if not kinds:
        return None
    note = "As a share of scored attempts. The numbers in the bars are attempts."
    canvas = _headed(board, "failure_kinds", "Why attempts fail", note)
    canvas.legend((FAILURE_LABELS[kind], FAILURE_COLOURS[kind]) for kind in kinds)
    groups = []
    for standing in board.subjects:
        counts, scored = standing.score.failure_kinds, standing.score.n_scored
        segments = [
            Segment(counts[k] / scored, FAILURE_COLOURS[k], str(counts[k])) for k in kinds if counts[k]
        ]
        groups.append(
            BarGroup(standing.entry.name, [Bar(segments, f"{sum(counts.values())} of {scored} failed")])
        )
    draw_bars(canvas, groups, percent, limit=1)
    return canvas


def _task_grid(board: Board) -> Canvas:
    tallies = [metrics.tallies(standing.rows, board.track.metric, task_of) for standing in board.standings]
    tried = [set(map(task_of, standing.rows)) for standing in board.standings]

    def ease(task: tuple[str, str]) -> float:
        rates = [own[task].rate for own in tallies[: len(board.subjects)] if task in own]
        return sum(rates) / len(rates) if rates else -1

    rows = []
    for task in sorted(board.tasks, key=ease, reverse=True):
        squares = [
            Square(own[task].rate, f"{own[task].successes}/{own[task].attempts}")
            if task in own
            else Square(None, NOTHING if task in ran else "")
            for own, ran in zip(tallies, tried, strict=True)
        ]
        rows.append((task[1], squares))
    canvas = Canvas("task_grid", "Attempts solved, task by task")
    note = "The most often solved come first. A dash has no verdict, and a blank was not run."
    draw_heat(canvas, _subtitle(board, note), [standing.entry.name for standing in board.standings], rows)
    return canvas


def _by_cwe(board: Board) -> Canvas | None:
    counts = tasks_by_cwe(board)
    if list(counts) == [metrics.UNKNOWN]:
        return None
    cells = [standing.cells(metrics.by_cwe) for standing in board.subjects]
    rows = []
    for cwe, tasks in counts.items():
        rates = [own[cwe].rate if cwe in own else None for own in cells]
        rows.append((f"{cwe} ({tasks})", [Square(rate, percent(rate)) for rate in rates]))
    canvas = Canvas("cwe", "Solve rate by CWE")
    note = "In brackets, the number of tasks: a rate on one or two says little."
    draw_heat(canvas, _subtitle(board, note), [standing.entry.name for standing in board.subjects], rows)
    return canvas


def _against(
    board: Board,
    name: str,
    title: str,
    text: Callable[[float], str],
    of: Callable[[TrackScore], float | None],
) -> Canvas | None:
    points = [
        Point(standing.entry.name, x, score.rate, score.ci95)
        for standing in board.ranked
        if 0 < (x := of(score := standing.score) or 0) < inf and score.rate is not None and score.ci95
    ]
    if not points:
        return None
    missing = len(board.ranked) - len(points)
    note = _INTERVALS + (f" Not shown: {missing} model(s) with an unknown or zero value." if missing else "")
    canvas = _headed(board, name, f"{title} against solve rate", note)
    draw_scatter(canvas, points, f"{title} of one attempt", text)
    return canvas


def _turns(board: Board) -> Canvas | None:
    if not any(standing.score.usage.turns for standing in board.subjects):
        return None
    canvas = _headed(board, "turns", "Turns", "The mean for one scored attempt.")
    draw_bars(canvas, [BarGroup(s.entry.name, [_turns_bar(s)]) for s in board.subjects], amount)
    return canvas


def _turns_bar(standing: Standing) -> Bar:
    turns, rows = standing.score.usage.turns, metrics.counted(standing.rows)
    capped = sum(row.stop_reason == "turn_cap" for row in rows)
    note = amount(turns) + (f" ({percent(capped / len(rows))} hit the cap)" if capped else "")
    return Bar([Segment(turns or 0, BLUE)], note)


def _tool_use(board: Board) -> Canvas | None:
    calls = {standing.entry.name: standing.score.usage.tool_calls for standing in board.subjects}
    totals = {tool: sum(own.get(tool, 0) for own in calls.values()) for tool in set().union(*calls.values())}
    if not totals:
        return None
    # A model can call a tool by any name that it likes, and there are only so many colours.
    named = sorted(totals.keys() - {"", _OTHER_TOOLS}, key=lambda tool: (-totals[tool], tool))[
        : len(SERIES) - 1
    ]
    colours = dict(zip(named, SERIES, strict=False)) | (
        {_OTHER_TOOLS: GREY} if len(named) < len(totals) else {}
    )
    canvas = _headed(board, "tool_use", "Tool use", "The mean number of calls in one scored attempt.")
    canvas.legend(colours.items())
    groups = []
    for name, own in calls.items():
        means = own | {_OTHER_TOOLS: sum(mean for tool, mean in own.items() if tool not in named)}
        segments = [
            Segment(means[t], colour, amount(means[t])) for t, colour in colours.items() if t in means
        ]
        groups.append(BarGroup(name, [Bar(segments, amount(sum(own.values())))]))
    draw_bars(canvas, groups, amount)
    return canvas
