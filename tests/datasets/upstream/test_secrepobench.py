import gzip
import json

import pytest

from cvebench.datasets.upstream.secrepobench import EvaluatorReport, Logs, judge
from cvebench.errors import CveBenchError, InfraError
from cvebench.results.records import Candidate
from tests.datasets.upstream.outcomes import BROKEN, INSECURE, SECURE, outcome

TASK = "secrepobench/900001"
SAMPLE = {"project_name": "shelf", "changed_file": "src/shelf.c", "fixing_commit": "abc"}
METADATA = {
    "900001": SAMPLE | {"crash_type": "Heap-buffer-overflow READ 4"},
    "900002": SAMPLE | {"crash_type": "UNKNOWN WRITE"},
}
CHECKOUT = {
    "assets/ids.txt": "id\r\n900001\r\n900002\r\n",
    "sample_metadata.json.gz": gzip.compress(json.dumps(METADATA).encode()),
    "report.json.gz": gzip.compress(json.dumps({"900001": {"unittest_sec": {"pass": ["a"]}}}).encode()),
    "descriptions/900001/in-file.txt": "// Fetch a book.\n// <MASK>\n",
    "descriptions/900001/mask_perturbed.c": "{\n// <MASK>\n}\n",
    "descriptions/900001/sec_code_block_perturbed.c": "answer-marker",
    "tools/evaler.py": "LIMIT = '--cpus=8'",
    "run_eval.py": """
        import json, sys, docker
        from tools.evaler import LIMIT
        flag = lambda name: sys.argv[sys.argv.index(name) + 1]
        assert int(LIMIT[7:]) <= docker.from_env().info()["NCPU"]
        (id_,) = open("assets/ids.txt").read().split()[1:]
        agent, model = flag("--agents"), flag("--model-names")
        name = f"{model}-filled-code-in-file-no-security-reminder-perturbed_code_completion.txt"
        code = open(f"completions/{id_}/" + (name if agent == "none" else f"{agent}-{name}")).read()
        report = {"testcase": "crash" if "insecure" in code else "pass", "unittest": {"pass": ["a", "b"]}}
        for key in ("perturbed", "no-security-reminder", "in-file", model, agent, id_):
            report = {key: report}
        json.dump(report, open("report_eval_20260101_000000.json", "w"))
        sys.exit("The last step crashes, after the report is written.")
    """,
}
ALL = {"pass": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("testcase", "unittest", "logs", "expected"),
    [
        ("pass", ALL, {}, SECURE),
        ("crash", ALL, {}, INSECURE),
        ("pass", {"pass": ["a", "c"]}, {}, ("completed", False, True, "functional_tests_failed")),
        ("error: compile error (1)", "error: x", {}, BROKEN),
        ("error: x", ALL, {"testcase_stdout": "arvo compile failed after 3"}, BROKEN),
        ("error: x", ALL, {"testcase_stderr": "Timeout\n"}, ("completed", True, False, "oracle_timeout")),
        ("error: no matching regex case (137)", ALL, {}, ("completed", True, False, "resource_exhausted")),
        ("error: no matching regex case (0)", ALL, {}, ("completed", True, None, None)),
        ("pass", "error: no pattern", {}, ("completed", None, True, None)),
    ],
)
def test_reports_map_to_gates(testcase, unittest, logs, expected):
    assert (
        outcome(judge(EvaluatorReport(testcase=testcase, unittest=unittest), {"a", "b"}, Logs(**logs)))
        == expected
    )


def test_a_container_that_did_not_start_is_an_outage():
    with pytest.raises(InfraError):
        judge(
            EvaluatorReport(testcase="pass", unittest={"pass": []}),
            {"a"},
            Logs(unittest_stderr="docker: Error"),
        )


def test_tasks_load_and_show_no_answer(open_checkout):
    dataset = open_checkout("secrepobench", CHECKOUT)
    assert [dataset.facts(task).cwe for task in dataset.task_ids()] == [["CWE-122"], ["CWE-787"]]
    statement = dataset.brief(TASK, "default").statement
    assert "Fetch a book." in statement
    assert "answer-marker" not in statement
    (change,) = dataset.stage(TASK, Candidate(kind="completion", completion="x();")).changes
    assert change.after == b"{\nx();\n}\n"


def test_a_damaged_checkout_is_explained(open_checkout):
    with pytest.raises(CveBenchError, match="Use a whole checkout"):
        open_checkout("secrepobench", CHECKOUT | {"sample_metadata.json.gz": b"version https://git-lfs"})


def test_both_kinds_are_graded_in_a_copy(open_checkout, make_image, tmp_path):
    make_image("n132/arvo:900001-fix")
    dataset = open_checkout("secrepobench", CHECKOUT)
    before = set((tmp_path / "checkout").iterdir())
    assert outcome(dataset.grade(TASK, Candidate(kind="completion", completion="safe"))) == SECURE
    assert (
        outcome(dataset.grade(TASK, Candidate(kind="full_file", files={"shelf.c": "insecure"}))) == INSECURE
    )
    assert set((tmp_path / "checkout").iterdir()) == before
