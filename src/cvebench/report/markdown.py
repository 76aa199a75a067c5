"""`report.md`"""

import re
from collections.abc import Iterable, Iterator

from cvebench.report.analysis import Analysis
from cvebench.report.tables import Table, agents_table, damaged_table, detail_tables, headline_tables
from cvebench.report.text import NOTICE, one_line

# Also what would make a bare address into a link. An underscore inside a word has no effect.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|\$(?!\d)")


def render_markdown(analysis: Analysis) -> str:
    return "\n\n".join(_blocks(analysis)) + "\n"


def _blocks(analysis: Analysis) -> Iterator[str]:
    yield f"# cve-bench report: {_escaped(analysis.collection.name)}"
    yield f"{len(analysis.collection.rows):,} attempts. {NOTICE}"
    yield from map(_warning, analysis.collection.warnings)
    for board in analysis.boards:
        yield f"## {_escaped(board.title)}"
        yield from map(_warning, board.warnings)
        for table in headline_tables(board) + detail_tables(board):
            yield from _table(table, "###")
    if analysis.across_agents:
        yield from _table(agents_table(analysis.across_agents), "##")
    if damaged := analysis.collection.omissions.damaged:
        yield from _table(damaged_table(damaged), "##")


def _warning(text: str) -> str:
    return f"> **Note:** {_escaped(text)}"


def _table(table: Table, level: str) -> Iterator[str]:
    yield f"{level} {table.title}"
    yield table.caption
    rule = ["---" if column < table.text_columns else "--:" for column in range(len(table.headers))]
    yield "\n".join([_line(table.headers), _line(rule), *map(_line, table.rows)])


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text))
