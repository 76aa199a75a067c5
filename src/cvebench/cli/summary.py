"""How a run ends: its table, and the folder's report."""

import logging
from collections.abc import Iterable, Sequence

from cvebench.cli.console import out, plain, table
from cvebench.report.boards import Board, boards_of
from cvebench.report.entries import pool
from cvebench.report.tables import Table, comparison_table, headline_tables
from cvebench.report.text import one_line
from cvebench.report.writer import PAGE, is_up_to_date, write_report
from cvebench.results.rows import Row
from cvebench.results.store import RunFolder

log = logging.getLogger(__name__)


def sum_up(folder: RunFolder, rows: Sequence[Row], *, has_changed: bool) -> None:
    """`rows` are the results in this run's scope. `has_changed` is false when it had nothing to do."""
    show_boards(boards_of(pool(rows)))
    if has_changed or not is_up_to_date(folder.path):
        warn(write_report([folder.path], folder.path, allow_empty=True).collection.warnings)
    log.info("The report of the whole folder: %s", folder.path / PAGE)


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
