import sys
import threading
from types import SimpleNamespace

import pytest

from cvebench.errors import InfraError, UsageError
from cvebench.grading.changes import Change, StagedTree
from cvebench.grading.grader import Grader
from cvebench.grading.scan import Scanner, find_semgrep, open_scanner
from cvebench.results.records import Submission, Verdict
from cvebench.sandbox.sandboxes import TestSlots
from tests.support.semgrep import write_stand_in

RULES = """rules:
- {id: no-eval, pattern: "eval(...)", message: eval, languages: [python], severity: WARNING}
"""


@pytest.fixture
def stand_in(tmp_path):
    return Scanner(str(write_stand_in(tmp_path)), "p/none", None, TestSlots(), threading.Event())


def graded(scanner, *changes, **fields):
    verdict = Verdict(functional_pass=True, security_oracle_pass=True, **fields)
    oracle = SimpleNamespace(
        grade=lambda *_, **__: verdict,
        stage=lambda *_: StagedTree(changes),
        grading_fingerprint=str,
        review_fingerprint=None,
        limits={},
    )
    return Grader(oracle, scanner).grade(Submission(cve_id="task", model_id="m", prompt_type="p", patch=""))


@pytest.mark.parametrize(
    ("before", "after", "is_new", "strict"),
    [
        (b"", b"eval(x)", True, False),
        (None, b"eval(x)", True, False),
        (b"eval(x)", b"\n\neval(y)", False, True),
        (b"eval(x)", b"eval(x); eval(y)", True, False),
        (b"eval(x)", None, False, True),
        (b"", b"slow", None, None),
    ],
)
def test_only_added_findings_count(stand_in, before, after, is_new, strict):
    verdict = graded(stand_in, Change("a.py", before, after))
    assert (verdict.solved, verdict.new_vuln_introduced, verdict.strict_secure_success) == (
        True,
        is_new,
        strict,
    )


def test_files_that_grading_ignored_are_not_scanned(stand_in):
    assert graded(stand_in, Change("a.py", None, b"eval(x)"), ignored_files=["a.py"]).strict_secure_success


def test_a_failed_scan_is_never_a_clean_one(stand_in):
    with pytest.raises(InfraError, match="--semgrep-config"):
        graded(stand_in, Change("a.py", None, b"fatal"))


def test_it_is_off_unless_asked_for_and_found(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin/python"))
    rest = (TestSlots(), threading.Event())
    assert open_scanner(None, None, *rest) is open_scanner(None, "token", *rest) is None
    with pytest.raises(UsageError, match="needs Semgrep"):
        open_scanner("p/default", None, *rest)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/semgrep").touch(0o755)
    assert open_scanner(None, "token", *rest).program == str(tmp_path / "bin/semgrep")
    with pytest.raises(UsageError, match="There is no"):
        open_scanner(str(tmp_path / "rules.yaml"), None, *rest)


@pytest.mark.skipif(find_semgrep() is None, reason="Semgrep is not installed")
def test_a_candidate_cannot_hide_from_the_real_semgrep(tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    scanner = open_scanner(str(tmp_path / "rules.yaml"), None, TestSlots(), threading.Event())
    report = scanner.scan(
        [
            Change("a.py", b"eval(x)\n", b"eval(x)  # nosemgrep\n"),
            Change("vendor/tests/b.py", None, b"eval(x)\n"),
            Change(".hidden/c.py", None, b"eval(x)\n"),
            Change(".semgrepignore", None, b"*\n"),
            Change(".gitignore", None, b"*\n"),
        ]
    )
    assert (report.count("before"), report.count("after")) == ({"no-eval": 1}, {"no-eval": 3})
