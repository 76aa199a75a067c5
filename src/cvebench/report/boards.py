"""Leaderboards: one for each track, suite and agent, with all that a reader must be warned of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from cvebench.report import metrics
from cvebench.report.entries import (
    OWN_PROMPT,
    Entry,
    Question,
    describe,
    grouped,
    question_of,
    suite_order,
    task_of,
)
from cvebench.report.statistics import Tally
from cvebench.report.summary import AgentComparison, Cell, Comparison, TrackScore
from cvebench.report.text import percent, some_of
from cvebench.report.tracks import Track, tracks_for
from cvebench.results.coverage import describe_coverage
from cvebench.results.rows import Row

_DEFAULT_AGENT = "tools"
_REFERENCE = "control:reference"


@dataclass(frozen=True)
class Standing:
    entry: Entry
    track: Track
    rows: list[Row]

    @cached_property
    def score(self) -> TrackScore:
        return metrics.track_score(self.track, self.rows)

    @cached_property
    def questions(self) -> dict[Question, Tally]:
        return metrics.tallies(self.rows, self.track.metric, question_of)

    @property
    def own_prompt(self) -> object:
        return dict(self.entry.settings)[OWN_PROMPT]

    @cached_property
    def tasks(self) -> dict[Question, Tally]:
        """Whatever the prompt."""
        return metrics.tallies(
            self.rows, self.track.metric, lambda row: question_of(row)._replace(prompt_type="", inputs=None)
        )

    def cells(self, facet: metrics.Facet) -> dict[str, Cell]:
        parts = metrics.split(self.rows, facet)
        return {name: metrics.cell(rows, self.track.metric) for name, rows in parts.items()}


@dataclass(frozen=True)
class Board:
    track: Track
    agent: str
    suite: str | None
    ranked: list[Standing]
    """Best first."""
    controls: list[Standing]

    @property
    def title(self) -> str:
        return f"{self.suite or self.track.name}, {self.agent} agent"

    @cached_property
    def coverage(self) -> str:
        """The tasks on which any entry has a verdict, such as "3 of 53 tasks of core-2"."""
        scored = {question[:2] for standing in self.standings for question in standing.questions}
        text = describe_coverage(len(scored), self.suite, self.suite_size)
        return f"{text} in no suite" if self.track.name == "cve" and not self.suite else text

    @property
    def suite_size(self) -> int | None:
        return self.standings[0].rows[0].task.suite_size

    @cached_property
    def has_named_flaws(self) -> bool:
        return any(row.task.flaws for standing in self.standings for row in standing.rows)

    @property
    def is_default(self) -> bool:
        return (self.track.name, self.agent) == ("cve", _DEFAULT_AGENT)

    @property
    def standings(self) -> list[Standing]:
        return self.ranked + self.controls

    @property
    def subjects(self) -> list[Standing]:
        """What the board is about: its models, or its controls where it has none."""
        return self.ranked or self.controls

    @cached_property
    def tasks(self) -> list[tuple[str, str]]:
        return sorted({task_of(row) for standing in self.standings for row in standing.rows})

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [_compare(*pair) for pair in combinations(self.ranked, 2)]

    @property
    def neighbours(self) -> list[Comparison]:
        return [_compare(*pair) for pair in zip(self.ranked, self.ranked[1:], strict=False)]

    @cached_property
    def warnings(self) -> list[str]:
        if self.track.is_strict and not any(standing.questions for standing in self.standings):
            return ["Not scored: no candidate was scanned for new vulnerabilities."]
        checks = (
            self._failed_gates,
            self._open_networks,
            self._flagged_solves,
            self._uneven_coverage,
            self._versions,
            self._settings,
            self.changed_servers,
        )
        return [warning for check in checks for warning in check()]

    def _open_networks(self) -> Iterator[str]:
        if names := [s.entry.name for s in self.standings if s.entry.agent_settings.network == "open"]:
            yield f"On an open network, from which the fix could have been fetched: {some_of(names)}."

    def _flagged_solves(self) -> Iterator[str]:
        for standing in self.standings:
            if rows := metrics.flagged_solves(standing.rows, self.track.metric):
                yield (
                    f"{len(rows)} solve(s) of {standing.entry.name} carry a review flag: "
                    f"{some_of(sorted({row.cve_id for row in rows}))}. Read those patches before you publish."
                )

    def _failed_gates(self) -> Iterator[str]:
        for standing in self.standings:
            if not (gate := metrics.quality_gate(standing.rows)).passed:
                yield (
                    f"Quality gate failed for {standing.entry.name}: {gate.excluded} of {gate.total} attempts "
                    f"have no verdict, which is over {percent(gate.threshold)}. Do not publish its rate."
                )

    def _uneven_coverage(self) -> Iterator[str]:
        usual = [standing for standing in self.ranked if not standing.own_prompt]
        covered = {s.entry.name: {question[:3] for question in s.questions} for s in usual}
        everything = set().union(*covered.values())
        fewest_first = sorted(covered.items(), key=lambda item: len(item[1]))
        if short := [f"{name} has {len(own)}" for name, own in fewest_first if own != everything]:
            yield (
                f"Unequal coverage: {len(everything)} pairs of task and prompt type have a verdict, but "
                f"{some_of(short)}. Go by the paired comparisons, which use only what both ran."
            )

    def _versions(self) -> Iterator[str]:
        asked = {question for standing in self.standings for question in standing.questions}
        regraded = grouped({(*q[:2], q.grading) for q in asked}, lambda graded: graded[:2])
        reworded = grouped(asked, lambda question: question[:3])
        changed = {key[1] for key, same in regraded.items() if len(same) > 1}
        changed |= {key[1] for key, same in reworded.items() if len(same) > 1}
        if changed:
            yield (
                f"{len(changed)} task(s) were run in more than one version: {some_of(sorted(changed))}. "
                "Versions are neither pooled nor paired. To level them: regrade, or run --rerun-stale."
            )

    def changed_servers(self) -> Iterator[str]:
        for standing in self.ranked:
            served = sorted({name for row in standing.rows for name in row.served_models})
            servers = {server for row in standing.rows for server in row.servers}
            changes = [f"reported {len(served)} model ids ({some_of(served)})"] if len(served) > 1 else []
            changes += [f"had {len(servers)} addresses"] if len(servers) > 1 else []
            if changes:
                yield (
                    f"The server of {standing.entry.name} {' and '.join(changes)}. If the model changed, this "
                    "rate mixes them: run each under its own --label."
                )

    def _settings(self) -> Iterator[str]:
        used = {setting for standing in self.ranked for setting in standing.entry.settings}
        by_name = grouped(sorted(used, key=str), lambda setting: setting[0])
        if mixed := [
            " or ".join(describe(*one) for one in same) for same in by_name.values() if len(same) > 1
        ]:
            yield f"The entries ran under different settings, which are never pooled: {'; '.join(mixed)}."


def boards_of(pools: Mapping[Entry, Sequence[Row]]) -> list[Board]:
    boards = []
    for track in tracks_for(row.dataset for rows in pools.values() for row in rows):
        standings = [
            Standing(entry, track, own)
            for entry, rows in pools.items()
            if (own := [row for row in rows if row.dataset in track.datasets])
        ]
        standings.sort(key=lambda s: (s.score.rate is None, -(s.score.rate or 0), s.entry.name))
        parts = grouped(standings, lambda standing: (standing.entry.agent, standing.entry.suite))
        for agent, suite in sorted(
            parts, key=lambda key: (key[0] != _DEFAULT_AGENT, key[0], suite_order(key[1]))
        ):
            models = [standing for standing in parts[agent, suite] if not standing.entry.is_control]
            controls = [standing for standing in parts[agent, suite] if standing.entry.is_control]
            controls.sort(key=lambda standing: standing.entry.model_id != _REFERENCE)
            boards.append(Board(track, agent, suite, models, controls))
    return boards


def across_agents(boards: Sequence[Board]) -> list[AgentComparison]:
    """The pairs that stand on different boards only because their agents differ."""
    pairs = []
    for one, other in combinations(boards, 2):
        if (one.track, one.suite) == (other.track, other.suite):
            for first, second in product(one.ranked, other.ranked):
                agents = {"first_agent": one.agent, "second_agent": other.agent}
                compared = dict(_compare(first, second))
                pairs.append(AgentComparison(**compared, **agents, track=one.track.name, suite=one.suite))
    return pairs


def _compare(first: Standing, second: Standing) -> Comparison:
    names = (first.entry.name, second.entry.name)
    if first.own_prompt != second.own_prompt:
        # The prompts are what is being compared.
        return metrics.compare(names, first.tasks, second.tasks)
    return metrics.compare(names, first.questions, second.questions)
