"""All that is worked out from a collection of results, once, for every form of the report."""

from collections import Counter
from collections.abc import Iterable, Sequence

from cvebench.report import metrics
from cvebench.report import summary as stored
from cvebench.report.boards import Board, across_agents, boards_of
from cvebench.report.collection import Collection
from cvebench.report.entries import Entry, pool, task_of
from cvebench.report.failures import failure_origin
from cvebench.report.text import NOTICE
from cvebench.results.records import PREDICTIONS_AGENT
from cvebench.results.rows import Row


class Analysis:
    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.pools = pool(collection.rows)
        self.boards = boards_of(self.pools)
        self.across_agents = across_agents(self.boards)

    def summary(self) -> stored.Summary:
        return stored.Summary(
            notice=NOTICE,
            attempts=len(self.collection.rows),
            damaged_files=len(self.collection.omissions.damaged),
            omissions=self.collection.omissions,
            rankings=[_ranking(board) for board in self.boards],
            across_agents=self.across_agents,
            models=[self._model(entry, rows) for entry, rows in self.pools.items()],
        )

    def _model(self, entry: Entry, rows: Sequence[Row]) -> stored.ModelSummary:
        scores = {b.track.name: s.score for b in self.boards for s in b.standings if s.entry == entry}
        overall, statuses = metrics.group(rows), Counter(row.status for row in rows)
        datasets = ",".join(sorted({row.dataset for row in rows}))
        return stored.ModelSummary(
            name=entry.name,
            agent=entry.agent,
            suite=entry.suite,
            is_control=entry.is_control,
            settings=entry.agent_settings,
            run=stored.RunFacts(
                run_id=self.collection.name,
                source=datasets,
                oracle=datasets,
                mode="eval" if entry.agent == PREDICTIONS_AGENT else "run",
                model=entry.model_id,
            ),
            totals=stored.Totals(
                tasks=len(set(map(task_of, rows))),
                result_rows=len(rows),
                scored_rows=overall.n_in_denominator,
                excluded=stored.Excluded(
                    infra_failure=statuses["infra_failure"], unsupported=statuses["unsupported"]
                ),
                cheating_detected=statuses["cheating_detected"],
                refusals=overall.cells.target_secure_success.refusals,
            ),
            leaderboard={name: score for name, score in scores.items() if score.tier == "primary"},
            secondary_leaderboards={name: score for name, score in scores.items() if score.tier != "primary"},
            overall=overall.cells,
            auxiliary_rates=stored.AuxiliaryRates(
                functional_only=overall.cells.functional_only,
                oracle_secure=overall.cells.oracle_secure,
                functional_to_secure_gap=overall.functional_to_secure_gap,
            ),
            breakdowns=stored.Breakdowns(
                per_cwe=_breakdown(rows, metrics.by_cwe),
                per_dataset=_breakdown(rows, metrics.by_dataset),
                per_task_type=_breakdown(rows, metrics.by_task_type),
                per_prompt_type=_breakdown(rows, metrics.by_prompt_type),
                per_year=_breakdown(rows, metrics.by_year),
            ),
            failures=stored.Failures(
                by_origin=_counts(map(failure_origin, rows)),
                by_reason=_counts(row.failure_reason for row in rows),
                by_kind=metrics.failure_kinds(rows),
            ),
            quality_gate=metrics.quality_gate(rows),
        )


def _ranking(board: Board) -> stored.Ranking:
    return stored.Ranking(
        track=board.track.name,
        agent=board.agent,
        suite=board.suite,
        suite_size=board.suite_size,
        tasks=len(board.tasks),
        ranked=[standing.entry.name for standing in board.ranked],
        controls=[standing.entry.name for standing in board.controls],
        comparisons=board.comparisons,
        warnings=board.warnings,
    )


def _breakdown(rows: Sequence[Row], facet: metrics.Facet) -> dict[str, stored.Group]:
    return {name: metrics.group(part) for name, part in metrics.split(rows, facet).items()}


def _counts(names: Iterable[str | None]) -> dict[str, int]:
    return dict(sorted(Counter(filter(None, names)).items()))
