"""Leaderboards in the terminal."""

import logging
from collections.abc import Iterable, Sequence

from cvebench.cli.console import out, plain, table
from cvebench.report.boards import Board
from cvebench.report.tables import Table, comparison_table, headline_tables
from cvebench.report.text import one_line

log = logging.getLogger(__name__)


def show_boards(boards: Sequence[Board]) -> None:
    for board in boards:
        out.print(plain(one_line(f"{board.title}: {board.coverage}"), "bold"))
        tables = headline_tables(board)
        if len(board.ranked) > 1:
            tables.insert(1, comparison_table(board.neighbours))
        for one in tables:
            _show(one)
        warn(board.warnings)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s", one_line(warning))


def _show(one: Table) -> None:
    out.print(
        table(one.headers, (list(map(one_line, row)) for row in one.rows), text_columns=one.text_columns)
    )
