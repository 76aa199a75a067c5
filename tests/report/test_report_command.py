import json
import re
import shutil
from datetime import UTC, date, datetime

import pytest
from markdown_it import MarkdownIt

from cvebench.report.text import one_line
from cvebench.results.store import RunFolder, RunInfo
from cvebench.wiring.lifecycle import update_report
from tests.support.results import HOSTILE, MINIMAL, OUTAGE, REFUSAL, campaign, hostile_result, result, save

FILES = ("summary.json", "report.md", "report.html")


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def scores_in(folder):
    scores = {model["name"]: model["leaderboard"]["cve"] for model in summary_in(folder)["models"]}
    return {name: (score["successes"], score["n_scored"]) for name, score in scores.items()}


def test_every_report_carries_the_notice_and_none_needs_a_browser(cli, tmp_path, no_browser):
    folder = save(tmp_path / "results", result(), result("T2", **REFUSAL))
    printed = cli("report")
    assert re.search(r"fake:a\s+1 of 2\s+50%\s+4.96%\s+1\s", printed.out)
    for text in (printed.err, *((folder / name).read_text() for name in FILES)):
        assert "model-written" in text
        assert "not comparable with those of the original CVE-Bench (Giovanni Gatti Pinheiro, 2026" in text
    assert "50% (4\N{EN DASH}96%), 1 refused" in (folder / "report.md").read_text()


def test_every_report_counts_the_solves_with_a_review_flag(cli, tmp_path, no_browser):
    flag = "a.py:1: refers to the test runner"
    flagged = [result(task, solved=task == "T2", review_flags=[flag]) for task in ("T2", "T3")]
    folder = save(tmp_path / "results", result(review_flags=[]), *flagged)
    (folder / "TASK-1__old__advisory.json").write_text(json.dumps(MINIMAL))
    printed = cli("report")
    assert re.search(r"(?m)^ fake:a\s+2 of 3\s.*\s1\s*$", printed.out)
    counts = {
        one["name"]: one["leaderboard"]["cve"]["flagged_solves"] for one in summary_in(folder)["models"]
    }
    assert counts == {"fake:a": 1, "fake:minimal": None}
    for text in (printed.err, *((folder / name).read_text() for name in FILES)):
        assert "carry a review flag: T2." in text
    cli("export", "--format", "csv", "--out", "rows.csv")
    assert (tmp_path / "rows.csv").read_text().count(flag) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_results_with_only_the_minimal_fields(cli, tmp_path, encoding):
    folder = save(tmp_path / "results", result(model="fake:minimal"))
    untested = MINIMAL | {"cve_id": "T2", "tests": MINIMAL["tests"][1:], "timestamp": "0001-01-01T00:00:00"}
    for number, fields in enumerate((MINIMAL, untested)):
        (folder / f"{number}__any.json").write_text(json.dumps(fields), encoding=encoding)
    cli("report")
    assert scores_in(folder) == {
        "fake:minimal (max_turns 20)": (1, 1),
        "fake:minimal (max_turns unset)": (1, 2),
    }
    assert len(list((folder / "report-transcripts").iterdir())) == 3


def test_shards_report_as_the_whole_run_would(cli, tmp_path):
    results = list(campaign(["fake:a", "fake:b"], tasks=4, trials=2))
    cli("report", "--run-dir", save(tmp_path / "whole", *results))
    shards = [save(tmp_path / f"shard-{n}", *results[n::3]) for n in range(3)]
    cli("report", "--run-dir", *shards, shards[0], "--out", "joined")
    joined = (tmp_path / "joined/summary.json").read_text().replace("shard-0 + shard-1 + shard-2", "whole")
    assert json.loads(joined) == summary_in(tmp_path / "whole")


def test_a_repeated_attempt_counts_once_by_its_latest_verdict_and_not_its_best(cli, tmp_path):
    runs = [
        save(tmp_path / "first", result()),
        save(tmp_path / "second", result(solved=False, timestamp=datetime(2026, 2, 1))),
        save(tmp_path / "third", result(timestamp=datetime(2026, 3, 1, tzinfo=UTC), **OUTAGE)),
    ]
    assert "2 result(s) repeat an attempt" in cli("report", "--run-dir", *runs).err
    assert scores_in(runs[0]) == {"fake:a": (0, 1)}


def test_damaged_files_are_named_and_counted_and_the_rest_is_reported(cli, tmp_path):
    folder = save(tmp_path / "results", result())
    whole = result().model_dump_json()
    damaged = {
        "cut__a.json": whole[:200].encode(),
        "empty__a.json": b"",
        "binary__a.json": b"\xff\x80\x81",
        "list__a.json": b"[]",
        "newer__a.json": whole.replace('"schema_version":1', '"schema_version":9').encode(),
    }
    for name, content in damaged.items():
        (folder / name).write_bytes(content)
    printed = cli("report", "--run-dir", folder)
    assert "5 damaged file(s)" in printed.err
    assert (summary_in(folder)["damaged_files"], scores_in(folder)) == (5, {"fake:a": (1, 1)})
    for report in FILES:
        text = (folder / report).read_text().replace("\\_", "_")
        assert all(name in text for name in damaged)
        assert str(tmp_path) not in text


def test_published_after_keeps_to_newer_tasks_and_says_what_it_left_out(cli, tmp_path):
    days = {"T1": date(2025, 6, 1), "T2": date(2025, 6, 2), "T3": None}
    results = (result(task, solved=task == "T2", facts={"published": day}) for task, day in days.items())
    folder = save(tmp_path / "results", *results)
    cli("report", "--published-after", "2025-06-01")
    assert scores_in(folder) == {"fake:a": (1, 1)}
    assert "1 attempt(s) on earlier tasks, and 1 on tasks without" in (folder / "report.md").read_text()
    assert "Pass an earlier" in cli("report", "--published-after", "2030-01-01", code=1).err


def test_without_results_nothing_is_written(cli, tmp_path):
    assert "results is not a folder" in cli("report", code=2).err
    (tmp_path / "results").mkdir()
    assert "There is no result in results" in cli("report", code=1).err
    assert list((tmp_path / "results").iterdir()) == []


@pytest.mark.parametrize("cost", [-1.0, 1e-12, 1e15])
def test_an_absurd_cost_does_not_stop_the_report(cli, tmp_path, cost):
    folder = save(tmp_path / "results", result(cost_usd=cost), result(model="fake:b", cost_usd=1.0))
    cli("report")
    assert "Cost against solve rate" in (folder / "report.html").read_text()


def test_hostile_text_stays_text_in_the_terminal_and_in_markdown(cli, tmp_path):
    folder = save(tmp_path / "results", hostile_result(), result("T2"))
    printed = cli("report")
    assert not {"\x1b", "\u202e"} & set(printed.out + printed.err)
    assert one_line(HOSTILE) in printed.out
    blocks = MarkdownIt("commonmark").enable("table").parse((folder / "report.md").read_text())
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "strong_open", "strong_close"}
    assert one_line(HOSTILE) in [span.content for span in spans]
    assert [block.tag for block in blocks if block.type == "heading_open"].count("h1") == 1


def test_a_copied_folder_gives_the_same_report_bytes(cli, tmp_path):
    first = save(tmp_path / "a/run", *campaign(["fake:a"], tasks=2, trials=1))
    second = shutil.copytree(first, tmp_path / "b/run")
    for folder in (first, second):
        cli("report", "--run-dir", folder)
    assert [(first / name).read_bytes() for name in FILES] == [(second / n).read_bytes() for n in FILES]


def test_a_transcript_follows_its_result_even_when_the_size_is_the_same(cli, tmp_path):
    for prompt in ("private", "xxxxxxx", "longer than before"):
        folder = save(tmp_path / "results", result(prompt=prompt))
        cli("report")
        (script,) = (folder / "report-transcripts").iterdir()
        assert prompt in script.read_text()


def test_a_run_rebuilds_the_report_only_when_it_is_out_of_date(cli, tmp_path):
    run = RunFolder(save(tmp_path / "results", *(result(f"T{n}", "control:reference") for n in range(3))))
    run.begin(RunInfo())

    def is_rebuilt():
        page = run.path / "report.html"
        before = page.exists() and page.stat().st_ino
        update_report(run, has_changed=False)
        return page.stat().st_ino != before

    assert is_rebuilt()
    assert not is_rebuilt()
    for outdate in (
        lambda: save(run.path, result()),
        lambda: (run.path / "report.md").unlink(),
        lambda: cli("report", "--published-after", "2020-01-01"),
        lambda: cli("report", "--run-dir", run.path, save(tmp_path / "other", result("T9"))),
    ):
        outdate()
        assert is_rebuilt()
        assert not is_rebuilt()
