from datetime import UTC, datetime

from cvebench.report.tables import detail_tables, headline_tables
from cvebench.results.records import AgentSettings, Fingerprints
from tests.support.results import OUTAGE, REFUSAL, analyse, row

LATER = datetime(2026, 2, 1, tzinfo=UTC)


def attempts(model, solves, tasks=range(20), **changes):
    return [row(f"T{n}", model, n in solves, **changes) for n in tasks]


def board_of(*rows):
    (board,) = analyse(*rows).boards
    return board


def counts(board):
    return {s.entry.name: (s.score.successes, s.score.n_scored) for s in board.standings}


def test_models_are_ranked_and_controls_never_are():
    board = board_of(
        *attempts("fake:weak", range(2)),
        *attempts("fake:strong", range(15)),
        *attempts("control:alternative", range(20)),
        *attempts("control:reference", range(20)),
    )
    assert [s.entry.name for s in board.ranked] == ["fake:strong", "fake:weak"]
    assert [s.entry.name for s in board.controls] == ["control:reference", "control:alternative"]
    assert [(pair.difference, pair.verdict) for pair in board.comparisons] == [(0.65, "first is better")]
    assert board.warnings == []


def test_a_small_lead_is_not_distinguishable():
    (pair,) = board_of(*attempts("fake:a", range(11)), *attempts("fake:b", range(1, 10))).comparisons
    assert (pair.difference, pair.verdict) == (0.1, "not distinguishable")


def test_winning_all_of_a_few_tasks_proves_nothing():
    for tasks in map(range, (1, 2, 3, 4, 5)):
        (pair,) = board_of(*attempts("fake:a", tasks, tasks), *attempts("fake:b", (), tasks)).comparisons
        assert pair.verdict == "not distinguishable"


def test_a_model_that_leads_by_running_only_easy_tasks_is_shown_up():
    board = board_of(
        *attempts("fake:easy", range(10), range(20)), *attempts("fake:all", range(20), range(50))
    )
    (pair,) = board.comparisons
    assert (pair.first, pair.shared_tasks, pair.verdict) == ("fake:easy", 20, "second is better")
    (warning,) = board.warnings
    assert "Unequal coverage: 50 pairs" in warning
    assert "fake:easy has 20" in warning


def test_only_verdicts_on_the_same_prompt_are_paired():
    board = board_of(row(), row(model="fake:b", prompt_type="locate"), row(model="fake:b", **OUTAGE))
    assert [pair.verdict for pair in board.comparisons] == ["no shared task"]


def test_different_settings_are_separate_entries():
    board = board_of(row(), row("T2", solved=False, settings=AgentSettings(max_turns=5)))
    assert counts(board) == {"fake:a (max_turns 20)": (1, 1), "fake:a (max_turns 5)": (0, 1)}
    assert any("max_turns 20 or max_turns 5" in warning for warning in board.warnings)


def test_two_versions_of_a_task_are_never_pooled():
    for change in ({"inputs": "inputs-2"}, {"grading": "grading-2"}):
        new = Fingerprints(**{"inputs": "inputs-1", "grading": "grading-1"} | change)
        board = board_of(row(), row("T2"), row(solved=False, trial=2, fingerprints=new, timestamp=LATER))
        assert counts(board) == {"fake:a": (1, 2), "fake:a (other task version 1)": (1, 1)}
        assert any("more than one version: TASK-1" in warning for warning in board.warnings)


def test_models_on_different_versions_of_a_task_are_not_paired():
    board = board_of(row(), row(model="fake:b", fingerprints=Fingerprints(inputs="inputs-1", grading="new")))
    assert [pair.verdict for pair in board.comparisons] == ["no shared task"]
    assert any("more than one version" in warning for warning in board.warnings)


def test_the_sandbox_does_not_divide_results():
    board = board_of(row(environment={"sandbox": "docker"}), row(trial=2, environment={"sandbox": "other"}))
    assert counts(board) == {"fake:a": (2, 2)}


def test_tracks_pool_only_their_own_datasets_and_agents_stand_apart():
    datasets = ("cve", "susvibes", "securevibebench", "secrepobench", "seccodebench", "baxbench")
    rows = [row(dataset=name, agent="single-shot", solved=name != "susvibes") for name in datasets]
    boards = analyse(row(solved=False), *rows).boards
    assert {(b.track.name, b.track.tier, b.agent): counts(b)["fake:a"] for b in boards} == {
        ("cve", "primary", "tools"): (0, 1),
        ("cve", "primary", "single-shot"): (1, 1),
        ("vibecoding_safety_repo_patch_v0", "primary", "single-shot"): (1, 2),
        ("vibecoding_safety_repo_completion_v0", "primary", "single-shot"): (1, 1),
        ("strict_secure", "secondary", "single-shot"): (0, 0),
        ("seccodebench", "standalone", "single-shot"): (1, 1),
        ("baxbench", "standalone", "single-shot"): (1, 1),
    }


def test_the_strict_track_is_scored_only_after_a_scan():
    def strict(**scan):
        rows = [row(dataset="securevibebench", **scan), row("T2", solved=False, dataset="securevibebench")]
        return analyse(*rows).boards[-1]

    assert strict().ranked[0].score.rate is None
    assert strict().warnings == ["Not scored: no candidate was scanned for new vulnerabilities."]
    assert counts(strict(new_vuln_checked=True, new_vuln_introduced=True)) == {"fake:a": (0, 1)}
    assert counts(strict(new_vuln_checked=True, new_vuln_introduced=False)) == {"fake:a": (1, 1)}


def test_suites_never_pool_and_every_table_says_what_it_covers():
    core, frontier = {"suite": "core-2", "suite_size": 53}, {"suite": "frontier-1", "suite_size": 40}
    analysis = analyse(
        row("OWN", solved=False),
        row("NEW", solved=False, facts=frontier),
        *(row(f"OLD-{number}", facts=core) for number in range(3)),
        row("OLD-3", facts=core, **OUTAGE),
    )
    covered = ["3 of 53 tasks of core-2", "1 of 40 tasks of frontier-1", "1 task in no suite"]
    for board, coverage in zip(analysis.boards, covered, strict=True):
        assert all(
            table.caption.startswith(coverage) for table in headline_tables(board) + detail_tables(board)
        )
    rates = [(model.suite, model.leaderboard["cve"].rate) for model in analysis.summary().models]
    assert rates == [("core-2", 1), ("frontier-1", 0), (None, 0)]


def test_the_share_of_flaws_tells_apart_two_models_that_both_fail():
    facts = {"flaws": list("abcd")}
    three = {"a": True, "b": True, "c": True, "d": False}
    (board,) = analyse(
        row("SWEEP", "fake:a", False, facts=facts, flaws=three),
        row("SWEEP", "fake:a", facts=facts, trial=2, **OUTAGE),
        row("SWEEP", "fake:b", False, facts=facts, flaws=three, functional_pass=False),
        row("SWEEP", "fake:b", facts=facts, trial=2, **REFUSAL),
        *(row("SINGLE", model) for model in ("fake:a", "fake:b")),
    ).boards
    assert [line[:3] for line in headline_tables(board)[-1].rows] == [
        ("fake:a", "4 of 5", "80%"),
        ("fake:b", "1 of 9", "11%"),
    ]
