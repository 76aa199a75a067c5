"""Charts as SVG files, painted by Bokeh in one headless browser."""

import re
from collections.abc import Sequence
from math import radians
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from bokeh.core.properties import value
from bokeh.io.export import get_svgs
from bokeh.models import Column, ColumnDataSource, Plot, Quad, Range1d, Scatter, Segment, Text
from selenium.common.exceptions import WebDriverException

from cvebench.browser import Browser
from cvebench.errors import CveBenchError
from cvebench.files import write_atomically
from cvebench.report.boards import Board
from cvebench.report.charts.canvas import DOT_RADIUS, WHISKER_WIDTH, Canvas, Line
from cvebench.report.charts.chromium import headless
from cvebench.report.charts.gallery import charts_of
from cvebench.report.charts.palette import FONT, PAPER, dark_theme_css

_TIMEOUT_S = 120
# They have random ids, and nothing is drawn outside the canvas.
_CLIPS = re.compile(r"<clipPath .*?</clipPath>")
_TAG = re.compile(r"<[^>]+>")
_RGB = re.compile(r"rgb\((\d+),(\d+),(\d+)\)")
_NEEDLESS = re.compile(
    r' (?:paint-order|clip-path|stroke-linejoin|stroke-miterlimit)="[^"]*"| \w+-opacity="1"| [\w-]+="normal"'
    r"|(?<=\.\d{3})\d+"
)


def write_charts(boards: Sequence[Board], out: Path, browser: Browser) -> list[Path]:
    """Nothing is written unless every chart could be painted."""
    main = next((board for board in boards if board.is_default), None)
    charts = {
        out / f"{'' if board is main else _prefix(board)}{chart.name}.svg": chart
        for board in boards
        for chart in charts_of(board)
    }
    if not charts:
        return []
    try:
        with headless(browser) as driver:
            # All on one page, because loading Bokeh takes longer than painting.
            page = Column(children=[_plot(chart) for chart in charts.values()])
            painted = get_svgs(page, driver=driver, timeout=_TIMEOUT_S)
    except (WebDriverException, RuntimeError) as error:
        raise CveBenchError(
            f"{browser.executable} could not paint the charts: {str(error).strip()[:300]}\n"
            f"Check that {browser.driver} is of the same version. The HTML report needs neither."
        ) from error
    for (path, chart), svg in zip(charts.items(), painted, strict=True):
        write_atomically(path, _finished(svg, chart, path.name))
    # A chart of earlier results that has no successor would pass for a current one.
    for path in set(out.glob("*.svg")) - charts.keys():
        if _signature(path.name).encode() in path.read_bytes():
            path.unlink()
    return list(charts)


def _prefix(board: Board) -> str:
    parts = filter(None, (board.track.name, board.suite, board.agent))
    return re.sub(r"[^\w.-]", "-", ".".join(parts) + ".")


def _signature(file_name: str) -> str:
    return f"<desc>cve-bench chart {file_name}</desc>"


def _plot(canvas: Canvas) -> Plot:
    plot = Plot(
        width=canvas.width,
        height=canvas.height,
        x_range=Range1d(start=0, end=canvas.width),
        y_range=Range1d(start=canvas.height, end=0),
        min_border=0,
        toolbar_location=None,
        outline_line_color=None,
        background_fill_color=PAPER,
        border_fill_color=PAPER,
        output_backend="svg",
    )

    def paint(glyph: Any, marks: Sequence[dict[str, Any]]) -> None:
        if marks:
            plot.add_glyph(ColumnDataSource({key: [mark[key] for mark in marks] for key in marks[0]}), glyph)

    def paint_lines(lines: Sequence[Line], width: float) -> None:
        segment = Segment(x0="x0", y0="y0", x1="x1", y1="y1", line_color="colour", line_width=width)
        paint(segment, [line._asdict() for line in lines])

    paint_lines(canvas.rules, 1)
    paint(
        Quad(left="x", top="y", right="right", bottom="bottom", fill_color="colour", line_color=None),
        [box._asdict() | {"right": box.x + box.width, "bottom": box.y + box.height} for box in canvas.boxes],
    )
    paint_lines(canvas.whiskers, WHISKER_WIDTH)
    paint(
        Scatter(x="x", y="y", size=2 * DOT_RADIUS, fill_color="colour", line_color=PAPER),
        [dot._asdict() for dot in canvas.dots],
    )
    text = Text(x="x", y="y", text="text", angle="angle", text_color="colour", text_align="align")
    text.update(text_font=value(FONT), text_font_size="px", text_font_style="style", text_baseline="middle")
    paint(
        text,
        [
            label._asdict()
            | {"angle": radians(label.degrees), "px": f"{label.size}px"}
            | {"style": "bold" if label.is_bold else "normal"}
            for label in canvas.labels
        ],
    )
    return plot


def _finished(svg: str, canvas: Canvas, file_name: str) -> str:
    """The same bytes every time, scalable, titled, and with a dark theme."""
    svg = _CLIPS.sub("", svg)
    opening, body = _TAG.sub(lambda tag: _tidied(tag[0]), svg).split(">", 1)
    return (
        f'{opening} viewBox="0 0 {canvas.width} {canvas.height}" role="img"><title>{escape(canvas.title)}</title>'
        f"{_signature(file_name)}<style>{dark_theme_css()}</style>{body}\n"
    )


def _tidied(tag: str) -> str:
    """Half the size, and with colours spelt as the dark theme expects them."""
    return _RGB.sub(lambda rgb: f"#{bytes(map(int, rgb.groups())).hex()}", _NEEDLESS.sub("", tag))
