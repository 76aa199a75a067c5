"""`new_vuln_introduced`: Semgrep's findings in the changed files, before and after the candidate."""

import logging
import os
import shutil
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cvebench.errors import InfraError, UsageError
from cvebench.files import fingerprint
from cvebench.grading.changes import Change
from cvebench.process import run_process, without_keys
from cvebench.resources import install_hint
from cvebench.results.records import Verdict
from cvebench.sandbox.sandboxes import TestSlots

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "SEMGREP_APP_TOKEN"
_TOKEN_RULES = "p/default"
SCAN_VERSION = 1
"""Raise it when a change could alter a finding. Stored candidates are then scanned again."""
SCANNED_BY = "semgrep"
_REASON = "new_vuln_detected"
_TIMEOUT_S = 900
_INSTALL = f"To install it: {install_hint('semgrep')}"
_FLAGS = (
    *("--json", "--quiet", "--metrics=off", "--disable-version-check", "--no-rewrite-rule-ids", "--jobs=1"),
    # Nothing in a candidate may switch the scan off: no comment, no ignore file and no padding.
    *("--disable-nosem", "--no-git-ignore", "--max-target-bytes=0", "--timeout=60"),
)


class _Finding(BaseModel):
    check_id: str
    path: str


class _Problem(BaseModel):
    type: object = None
    message: str = ""


class _Report(BaseModel):
    version: str = ""
    results: list[_Finding]
    errors: list[_Problem] = []

    @property
    def is_whole(self) -> bool:
        """Code that parses only in part is usual, and Semgrep scans the rest of it."""
        return not any(str(problem.type) in ("Timeout", "Out of memory") for problem in self.errors)

    def count(self, side: str) -> Counter[str]:
        return Counter(found.check_id for found in self.results if Path(found.path).parts[0] == side)


@dataclass(frozen=True)
class Scanner:
    program: str
    rules: str
    token: str | None
    slots: TestSlots
    stop: threading.Event

    @cached_property
    def fingerprint(self) -> str:
        local = Path(self.rules)
        files = [file for file in (local, *sorted(local.glob("**/*.y*ml"))) if file.is_file()]
        return fingerprint(SCAN_VERSION, [file.read_bytes() for file in files] or self.rules)

    def scan(self, changes: Sequence[Change]) -> _Report:
        with tempfile.TemporaryDirectory(prefix="cve-bench-scan-") as name, self.slots.take():
            folder = Path(name)
            _lay_out(folder, changes)
            command = [self.program, "scan", *_FLAGS, f"--config={self.rules}", "--output=report.json"]
            environment = without_keys() | ({TOKEN_VARIABLE: self.token} if self.token else {})
            ended = run_process([*command, "before", "after"], folder, environment, self.stop, _TIMEOUT_S)
            try:
                report = _Report.model_validate_json((folder / "report.json").read_bytes())
            except (OSError, ValidationError):
                report = None
        if report is None or ended.exit_code != 0:
            said = " ".join(problem.message for problem in report.errors) if report else ended.output
            raise InfraError(
                f"Semgrep failed with the rules {self.rules}. Check --semgrep-config. {said[-600:]}",
                "verifier_unavailable",
            )
        return report


def open_scanner(
    rules: str | None, token: str | None, slots: TestSlots, stop: threading.Event
) -> Scanner | None:
    """`None` if the scan is not switched on."""
    if not (rules or token):
        return None
    program = find_semgrep()
    if program is None:
        if rules:
            raise UsageError(f"--semgrep-config needs Semgrep. {_INSTALL}")
        log.warning("%s is set, but Semgrep is missing, so nothing is scanned. %s", TOKEN_VARIABLE, _INSTALL)
        return None
    rules = rules or _TOKEN_RULES
    if (local := Path(rules).expanduser()).exists():
        rules = str(local.resolve())
    elif not rules.startswith(("p/", "r/", "s/", "https://")):
        raise UsageError(
            f"There is no {rules}. Pass --semgrep-config a file, a folder, or a set such as p/default."
        )
    return Scanner(program, rules, token, slots, stop)


def find_semgrep() -> str | None:
    """The extra's comes first."""
    places = [str(Path(sys.executable).parent), *os.get_exec_path()]
    found = shutil.which("semgrep", path=os.pathsep.join(places))
    return found and str(Path(found).absolute())


def _lay_out(folder: Path, changes: Sequence[Change]) -> None:
    # Without this file, Semgrep leaves out folders such as vendor. Where it looks depends on its version.
    for root in (folder, folder / "before", folder / "after"):
        root.mkdir(exist_ok=True)
        (root / ".semgrepignore").touch()
    for change in changes:
        for side, content in (("before", change.before), ("after", change.after)):
            file = folder / side / change.path
            if content is not None and file.name != ".semgrepignore":
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)


def add_scan(verdict: Verdict, scanner: Scanner, changes: Sequence[Change]) -> None:
    changes = [change for change in changes if change.path not in verdict.ignored_files]
    if not changes:
        verdict.new_vuln_introduced = False
        return
    report = scanner.scan(changes)
    verdict.environment[SCANNED_BY] = report.version
    if not report.is_whole:
        return
    # By count, since a fix often edits or moves a line that a rule already reported.
    added = sorted(report.count("after") - report.count("before"))
    verdict.new_vuln_introduced = bool(added)
    if added and verdict.failure_reason is None:
        verdict.failure_reason, verdict.failure_detail = _REASON, f"New findings of: {', '.join(added)}."


def remove_scan(verdict: Verdict) -> None:
    verdict.new_vuln_introduced = None
    verdict.environment.pop(SCANNED_BY, None)
    if verdict.failure_reason == _REASON:
        verdict.failure_reason = verdict.failure_detail = None


def copy_scan(earlier: Verdict, verdict: Verdict) -> None:
    verdict.new_vuln_checked, verdict.new_vuln_introduced = (
        earlier.new_vuln_checked,
        earlier.new_vuln_introduced,
    )
    verdict.environment |= {key: value for key, value in earlier.environment.items() if key == SCANNED_BY}
    if verdict.new_vuln_introduced and verdict.failure_reason is None:
        verdict.failure_reason = _REASON
        verdict.failure_detail = earlier.failure_detail if earlier.failure_reason == _REASON else None
