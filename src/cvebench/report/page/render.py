"""Filling the page's template."""

from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from cvebench.report.analysis import Analysis
from cvebench.report.boards import Board
from cvebench.report.charts import palette
from cvebench.report.charts.gallery import charts_of
from cvebench.report.charts.inline import inline_svg
from cvebench.report.entries import task_of
from cvebench.report.failures import FAILURE_LABELS, outcome_of
from cvebench.report.tables import agents_table, damaged_table, detail_tables, headline_tables
from cvebench.report.text import NOTICE, one_line

_OUTCOMES = dict([("solved", "Solved"), *FAILURE_LABELS.items(), ("left_out", "Left out")])


class _Grid(NamedTuple):
    """What the page's script draws a grid from. An attempt names things by their place in a list."""

    models: list[str]
    tasks: list[str]
    prompt_types: list[str]
    attempts: list[tuple[int, int, int, int, int, str]]
    """Task, model, prompt type, trial, outcome and transcript."""


def render_page(analysis: Analysis, transcript_folder: str, transcripts: Mapping[str, str]) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda text: text if isinstance(text, Markup) else one_line(str(text)),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    # A secondary track scores the attempts of another once more, so it has no grid of its own.
    explored = [board for board in analysis.boards if not board.track.is_strict]
    return environment.from_string(_asset("page.html")).render(
        collection=analysis.collection,
        notice=NOTICE,
        boards=analysis.boards,
        headline_tables=headline_tables,
        detail_tables=detail_tables,
        across_agents=agents_table(analysis.across_agents),
        damaged=damaged_table(analysis.collection.omissions.damaged),
        charts=lambda board: [Markup(inline_svg(chart)) for chart in charts_of(board, with_grid=False)],
        heat_labels=palette.HEAT_LABELS,
        data={
            "transcripts": transcript_folder,
            "outcomes": list(_OUTCOMES.items()),
            "grids": [_grid(board, transcripts)._asdict() for board in explored],
        },
        style=Markup(_palette_css() + _asset("page.css")),
        script=Markup("\n".join(map(_asset, ("dom.js", "transcript.js", "grid.js")))),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _grid(board: Board, transcripts: Mapping[str, str]) -> _Grid:
    tasks = {task: number for number, task in enumerate(board.tasks)}
    prompt_types = sorted({row.prompt_type for standing in board.standings for row in standing.rows})
    outcomes = list(_OUTCOMES)
    return _Grid(
        models=[one_line(standing.entry.name) for standing in board.standings],
        tasks=[one_line(task_id) for _, task_id in tasks],
        prompt_types=list(map(one_line, prompt_types)),
        attempts=[
            (
                tasks[task_of(row)],
                model,
                prompt_types.index(row.prompt_type),
                row.trial,
                outcomes.index(outcome_of(row)),
                transcripts.get(row.file, ""),
            )
            for model, standing in enumerate(board.standings)
            for row in standing.rows
        ],
    )


def _palette_css() -> str:
    colours = {
        **{"paper": palette.PAPER, "ink": palette.INK, "muted": palette.MUTED, "rule": palette.RULE},
        **{"solved": palette.BLUE, "alert": palette.ORANGE, "on-deep": palette.ON_DEEP},
        **{"added": palette.SKY, "removed": palette.VERMILION},
        **{f"heat-{step}": colour for step, colour in enumerate(palette.HEAT)},
    }
    light = "".join(f"--{name}:{colour};" for name, colour in colours.items())
    dark = "".join(f"--{name}:{palette.IN_THE_DARK.get(colour, colour)};" for name, colour in colours.items())
    return (
        f":root{{{light}}}@media (prefers-color-scheme:dark){{:root{{{dark}}}}}{palette.dark_theme_css()}\n"
    )
