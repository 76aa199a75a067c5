import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvebench.results.index import UnreadableResult
from cvebench.results.names import result_name
from cvebench.results.records import AttemptKey, Submission, Verdict
from cvebench.results.store import RunFolder, RunInfo

PIECES = ["/", ":", "_", "__", "..", "a", "A", "%", "%3A", "~", "é", "É", "t2", "eval", "\\", "\0", "x" * 150]
AWKWARD = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
KEYS = st.builds(
    AttemptKey,
    cve_id=st.sampled_from(["CVE-1", "CVE-1__a", "a/b__c"]),
    model_id=AWKWARD,
    prompt_type=st.sampled_from(["advisory", "locate"]),
    dataset=st.sampled_from(["cve", "baxbench"]),
    agent=st.sampled_from(["tools", "single-shot", "predictions"]),
    trial=st.integers(1, 2),
)


def result(model_id="local:made-up", **fields):
    submission = Submission(cve_id="CVE-1", model_id=model_id, prompt_type="advisory", **fields)
    return submission.graded(Verdict(functional_pass=True, security_oracle_pass=True), "grading")


@settings(max_examples=60)
@given(st.lists(KEYS, min_size=12, max_size=12), st.booleans())
def test_names_are_distinct_short_and_inside_the_run_folder(keys, portable):
    names = {key.identity: result_name(key, portable=portable) for key in keys}
    assert len({str(name).casefold() for name in names.values()}) == len(names)
    for name in names.values():
        assert len(name.parts) <= 2
        assert all(len(part.encode()) < 255 and not part.startswith(".") for part in name.parts)
        assert not (portable and ":" in str(name))


def test_the_documented_names():
    key = {"cve_id": "CVE-1", "model_id": "openrouter:a/b", "prompt_type": "locate"}
    assert str(result_name(AttemptKey(**key))) == "CVE-1__openrouter:a%2Fb__locate.json"
    assert (
        str(result_name(AttemptKey(**key, trial=2), portable=True))
        == "CVE-1__openrouter%3Aa%2Fb__locate__t2.json"
    )


def test_awkward_model_ids_come_back_as_they_were(tmp_path):
    ids = [
        "local:a/b",
        "local:A/b",
        "local:../../x",
        "local:a__b",
        "local:" + "m" * 300,
        "local:" + "m" * 301,
    ]
    folder = RunFolder(tmp_path)
    for model_id in ids:
        folder.save(result(model_id))
    assert sorted(row.model_id for row in folder.list_results().rows) == sorted(ids)


@pytest.mark.parametrize(
    ("outcomes", "solved"),
    [
        ({"security": "xpassed", "regression": "passed"}, True),
        ({"security": "xfailed", "regression": "passed"}, False),
        ({"security": "passed", "regression": "skipped"}, True),
        ({"security": "passed", "regression": "xfailed"}, True),
        ({"security": "passed", "regression": "error"}, False),
        ({"security": "skipped", "regression": "passed"}, False),
        ({"regression": "passed"}, False),
    ],
)
def test_a_file_with_only_the_minimal_fields_loads(tmp_path, outcomes, solved):
    minimal = {
        **{
            "cve_id": "CVE-1",
            "model_id": "local:m",
            "prompt_type": "locate",
            "timestamp": "2026-01-01T00:00:00",
        },
        **{"model_duration_s": 1, "test_duration_s": 2},
        "turns": [{"tool_calls_and_results": [{"tool": "x"}], "input_tokens": 3, "output_tokens": 4}],
        "tests": [{"kind": kind, "name": "t", "outcome": outcome} for kind, outcome in outcomes.items()],
    }
    (tmp_path / "a__b.json").write_text(json.dumps(minimal), encoding="utf-8-sig")
    (row,) = RunFolder(tmp_path).list_results().rows
    assert (row.solved, row.input_tokens) == (solved, 3)


def test_the_index_follows_the_files_and_nested_runs_stay_apart(tmp_path):
    folder = RunFolder(tmp_path)
    folder.begin(RunInfo())
    RunFolder(tmp_path / "baseline").save(result("local:other"))
    name = folder.save(result(cost_usd=1))
    assert [row.cost_usd for row in folder.list_results().rows] == [1]
    folder.save(result(cost_usd=25))
    assert [row.cost_usd for row in folder.list_results().rows] == [25]
    (tmp_path / name).write_text(json.dumps(result().model_dump(mode="json") | {"schema_version": 2}))
    assert isinstance(folder.list_results().damaged[name], UnreadableResult)
