import codecs
import json

import pytest

from cvebench.errors import UsageError
from cvebench.grading.grader import Grader
from cvebench.interchange.imported import plan_predictions
from cvebench.interchange.predictions import PredictionFile
from cvebench.results.store import RunFolder
from tests.support import toy

PATCH = toy.FIX_PATCH + "André \u2028\r\n"
OURS = [{"task_id": task, "model": "m", "kind": "patch", "patch": PATCH} for task in ("toy-1", "toy-2")]
SWE_BENCH = [{"instance_id": o["task_id"], "model_name_or_path": "m", "model_patch": PATCH} for o in OURS]


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


@pytest.fixture
def read(dataset, tmp_path):
    def read_(content, **defaults):
        (tmp_path / "p.jsonl").write_bytes(content.encode() if isinstance(content, str) else content)
        return PredictionFile(tmp_path / "p.jsonl", dataset, **defaults).read()

    return read_


SPELLINGS = {
    "bom and crlf": codecs.BOM_UTF8 + jsonl(OURS).replace("\n", "\r\n").encode(),
    "powershell": jsonl(OURS).replace("\n", "\r\n").encode("utf-16"),
    "joined files": b"".join(codecs.BOM_UTF8 + jsonl([record]).encode() for record in OURS),
    "blank lines": "\n" + jsonl(OURS).replace("\n", "\n  \n"),
    "letter case": jsonl(OURS).replace("toy-", "TOY-"),
    "list": json.dumps(OURS, indent=2),
    "geh": jsonl(o | {"files": {}, "completion": None, "worktree": None, "base_commit": "a"} for o in OURS),
    "swe-bench lines": jsonl(record | {"full_output": "..."} for record in SWE_BENCH),
    "swe-bench list": json.dumps(SWE_BENCH),
    "swe-bench object": json.dumps({record["instance_id"]: record for record in SWE_BENCH}, indent=2),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_predictions(read, content):
    found = [(p.key.label, p.candidate.patch) for p in read(content)]
    assert found == [("toy-1 m unknown", PATCH), ("toy-2 m unknown", PATCH)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (OURS[1] | {"task_id": "toy-22"}, "unknown task 'toy-22'.*toy-2"),
        (OURS[0] | {"task_id": "TOY-1"}, "duplicate of line 1"),
        ({"task_id": "toy-2", "model": "m", "kind": "completion", "completion": "x"}, "kind 'completion'"),
        (OURS[1] | {"kind": "full_file"}, "under the key 'files'"),
        (OURS[1] | {"kind": "repo_dir", "worktree": "absent"}, "'absent' is no folder"),
        (OURS[1] | {"promt_type": "locate"}, "unknown key 'promt_type'"),
        (OURS[1] | {"prompt_type": "hint"}, "unknown prompt type 'hint'"),
        (OURS[1] | {"trial": 0}, "'trial'"),
        (OURS[1] | {"model": None}, "names no model"),
        (OURS[1] | {"patch": "\udce9"}, "no character"),
        ({"instance_id": "toy-2", "model_name_or_path": "m", "patch": "x"}, "'model_patch' is missing"),
        ('{"task_id": "toy-2", "model": "m",', "not valid JSON"),
        ('{"task_id": "toy-2", "patch": "a", "patch": "b"}', "'patch' stands twice"),
        ("3", "must be a JSON object"),
    ],
)
def test_each_bad_line_is_refused_with_its_number_and_cause(read, line, cause):
    bad = line if isinstance(line, str) else json.dumps(line)
    with pytest.raises(UsageError, match=f"line 3: .*{cause}.*\n.*line 4: .*{cause}.*\nNothing was graded"):
        read(f"{jsonl(OURS[:1])}\n{bad}\n{bad}\n")


def test_an_id_that_keys_two_predictions_is_a_duplicate(read):
    entry = '"toy-1": {"model_patch": ""}'
    with pytest.raises(UsageError, match="line 3: a duplicate of line 2"):
        read(f"{{\n{entry},\n{entry}\n}}", default_model="m")


def test_an_empty_file_is_refused(read):
    with pytest.raises(UsageError, match="holds no prediction"):
        read("[]\n")


def test_flags_fill_in_only_what_a_line_leaves_out(read):
    lines = jsonl([OURS[0] | {"prompt_type": "Locate"}, OURS[1] | {"model": None}])
    found = read(lines, default_model="other", default_prompt_type="diagnose")
    assert [p.key.label for p in found] == ["toy-1 m locate", "toy-2 other diagnose"]


def test_the_scope_is_every_task_for_each_series_in_the_file(read, dataset, tmp_path):
    dataset.unsupported = lambda _: None
    lines = jsonl([OURS[0] | {"trial": 2}, OURS[1] | {"model": "n", "prompt_type": "locate"}])
    folder = RunFolder(tmp_path / "results")
    plan = plan_predictions(dataset, Grader(dataset), read(lines), dataset.task_ids(), folder)
    assert [attempt.key.label for attempt in plan.todo] == [
        f"{task} {series}" for task in ("toy-1", "toy-2") for series in ("m unknown trial 2", "n locate")
    ]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"patch": "*** Begin Patch\n*** Update File: a.py\n"}, "apply_patch format"),
        ({"patch": "a.py\n<<<<<<< SEARCH\nx\n=======\n"}, "search and replace"),
        ({"patch": "x" * 17_000_000}, "limit of 16 MB"),
        ({"metadata": {"a": json.loads("[" * 300 + "]" * 300)}}, "levels deep"),
    ],
    ids=["apply_patch", "search", "large", "deep"],
)
def test_what_cannot_be_graded_is_refused_by_name(read, change, problem):
    with pytest.raises(UsageError, match=problem):
        read(jsonl(record | change for record in OURS))


def test_one_answer_in_another_format_is_the_models_slip(read):
    assert len(read(jsonl([OURS[0], OURS[1] | {"patch": "*** Begin Patch\n"}]))) == 2


def test_reading_stops_at_the_first_twenty_problems(read):
    with pytest.raises(UsageError, match=r"line 20: .*\n... and more"):
        read("not json\n" * 100_000)
