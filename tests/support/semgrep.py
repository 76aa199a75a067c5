"""A stand-in for Semgrep, with one rule: no `eval`."""

import sys

# It answers in Semgrep's format, so that the comparison is tested where Semgrep is not installed.
STAND_IN = f"""#!{sys.executable} -S
import json, pathlib, sys
texts = {{str(file): file.read_text() for file in pathlib.Path().glob("*/**/*.py")}}
found = [{{"check_id": "no-eval", "path": path}} for path, text in texts.items() for _ in range(text.count("eval("))]
errors = [{{"type": "Timeout"}} for text in texts.values() if "slow" in text]
json.dump({{"results": found, "errors": errors}}, open("report.json", "w"))
sys.exit(2 * ("fatal" in texts.values()))
"""


def write_stand_in(folder):
    (folder / "semgrep").write_text(STAND_IN)
    (folder / "semgrep").chmod(0o755)
    return folder / "semgrep"
