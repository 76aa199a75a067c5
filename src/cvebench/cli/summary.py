"""Leaderboards in the terminal."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from cvebench.agents.tools import LOOP_AGENTS
from cvebench.cli.console import out, plain, table
from cvebench.report.boards import Board, Standing, across_agents
from cvebench.report.tables import CostOf, Table, agents_table, comparison_table, headline_tables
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
    if pairs := across_agents(boards):
        out.print(plain((paired := agents_table(pairs)).title, "bold"))
        _show(paired)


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
            r.agent in LOOP_AGENTS and r.stop_reason == "finished" and not r.tool_calls for r in rows
        ],
        "ended at the time limit. Read a transcript, and check --agent-timeout": [
            r.stop_reason == "time_limit" for r in rows
        ],
        "ended with an error of the agent. A result has its output under agent_exit": [
            r.stop_reason == "agent_failed" for r in rows
        ],
        "sent a request that the gateway forbids. A result lists them under refused_requests": [
            r.forbidden_requests > 0 for r in rows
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
