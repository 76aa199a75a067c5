"""The terminal: results on standard output, all else on standard error, and text that stays text."""

import io
import logging
import signal
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cvebench.text import printable

_STYLES = {logging.WARNING: "yellow", logging.ERROR: "red"}
_UNWRAPPED_WIDTH = 200


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED_WIDTH
    return console


out = _console(stderr=False)
err = _console(stderr=True)


def plain(text: object, style: str = "") -> Text:
    """Neither markup nor an escape sequence in it has any effect."""
    return Text(printable(str(text)), style)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1) -> Table:
    """The first `text_columns` are set left, and the numbers after them right."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, header in enumerate(headers):
        grid.add_column(header, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return grid


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class _Display(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def outlive_the_display() -> None:
    """For commands that write results: a closed pipe or terminal must not end paid work."""
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) and stream is getattr(sys, f"__{name}__"):
            buffer = io.BufferedWriter(_Display(stream.fileno(), "w", closefd=False))
            setattr(
                sys, name, io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)
            )


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(plain(record.getMessage(), _STYLES.get(record.levelno, "")), soft_wrap=True)


def show_log_messages() -> None:
    logger = logging.getLogger("cvebench")
    logger.handlers = [_TerminalHandler(logging.INFO)]
    logger.setLevel(logging.DEBUG)
