"""Leaderboards in the terminal."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from cvebench.cli.console import out, plain, table
from cvebench.report.boards import Board, Standing
from cvebench.report.tables import CostOf, Table, comparison_table, headline_tables
from cvebench.report.text import one_line

log = logging.getLogger(__name__)


def show_boards(boards: Sequence[Board], cost_of: CostOf | None = None) -> None:
    for board in boards:
        out.print(plain(one_line(f"{board.title}: {board.coverage}"), "bold"))
        tables = headline_tables(board, cost_of)
        if len(board.ranked) > 1:
            tables.insert(1, comparison_table(board.neighbours))
        for one in tables:
            _show(one)
        warn(board.warnings)
        warn(sign for standing in board.ranked for sign in _signs_of_a_wrong_set_up(standing))


def _signs_of_a_wrong_set_up(standing: Standing) -> Iterator[str]:
    rows = standing.rows
    signs = {
        "ended on a full context. Check the server's context size": [
            r.stop_reason == "context_full" for r in rows
        ],
        "ended at the turn cap. Read a transcript, and check --max-turns": [
            r.stop_reason == "turn_cap" for r in rows
        ],
        "had every tool call refused. Check the server's tool-call parser": [
            r.all_calls_refused for r in rows
        ],
        "called no tool. Check that the server passes tools to the model": [
            r.agent == "tools" and r.stop_reason == "finished" and not r.tool_calls for r in rows
        ],
    }
    for sign, found in signs.items():
        if any(found):
            yield f"{standing.entry.name}: {sum(found)} of {len(rows)} attempt(s) {sign}."


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s", one_line(warning))


def _show(one: Table) -> None:
    out.print(
        table(one.headers, (list(map(one_line, row)) for row in one.rows), text_columns=one.text_columns)
    )
