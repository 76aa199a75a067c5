"""Paths inside a sandbox. They are the same on every back end."""

from pathlib import Path

REPO = Path("/repo")
PRISTINE = Path("/opt/pristine")
VENV = Path("/opt/venv")
HOME = Path("/opt/cve-bench")
AGENT = Path("/opt/agent")
PYTHON = Path("/opt/python3")
SCRATCH = Path("/tmp")
TASK = SCRATCH / "task"
SECURITY_TESTS = TASK / "test_security.py"
PLAN_FILE = TASK / "plan.json"
OUTCOMES_FILE = TASK / "outcomes.jsonl"
LATER_OUTCOMES_FILE = TASK / "outcomes.later.jsonl"

PROCESS_ENVIRONMENT = {
    "PATH": f"{VENV}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
    "VIRTUAL_ENV": str(VENV),
    "HOME": str(SCRATCH),
    "USER": "agent",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONTZPATH": "/usr/share/zoneinfo",
    "PYTHONHASHSEED": "0",
    # Bytecode is checked by size and whole seconds, so a quick edit could otherwise go unnoticed.
    "PYTHONDONTWRITEBYTECODE": "1",
}

PROMPT_FILE = "PROMPT.md"
"""What `task checkout` adds to the tree."""
