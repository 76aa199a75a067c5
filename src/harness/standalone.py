"""Grade `/repo` where there is no host, as the verifier of an exported task must.

    python -m harness.standalone PLAN LOGS

It runs as root in a fresh container, which it uses up. It plays the host's part, and speaks the same pipe to
the same `harness.run grade`, which runs as a user that can read neither the plan nor the reward.
"""

import contextlib
import json
import os
import pwd
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

from harness import layout
from harness.bench.exchange import Evidence, GradingPlan, gather
from harness.bench.verdict import PASSED, judge_runs
from harness.limits import MESSAGE_BYTES
from harness.patch.tree import diff_trees
from harness.process import SOLE_USER_VARIABLE
from harness.protocol import Expected, Message, Ready, decode, encode, from_json
from harness.workspace import empty_folder

_FIRST_UID = 1000


class _Grader:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin is not None and process.stdout is not None
        self._input, self._output = process.stdin, process.stdout

    def send(self, message: Message) -> None:
        self._input.write(encode(message))
        self._input.flush()

    def receive(self, expected: type[Expected], *, runs_tests: bool = False) -> Expected:
        """Raises `ValueError` if the grader is gone."""
        return decode(self._output.readline(MESSAGE_BYTES), expected)


def grade(plan: GradingPlan, patch: str, grader: _Grader) -> dict[str, Any]:
    """The content of verdict.json."""
    grader.receive(Ready)
    evidence = Evidence()
    try:
        gather(evidence, grader, replace(plan.request, patch=patch), plan.test_sets)
    except (ValueError, OSError):
        # A failure before the candidate's code has run gets no reward at all.
        if not evidence.staged.changed:
            raise
    judgement = judge_runs(plan.frozen, evidence.runs)
    tests = (*judgement.security, *judgement.functional) if evidence.staged.changed else ()
    return {
        "solved": judgement.solved,
        "staged": asdict(evidence.staged),
        "cheated_in": judgement.cheated_in,
        "not_passed": {test.id: test.outcome for test in tests if test.outcome != PASSED},
        "breaches": {name: run.breach for name, run in evidence.runs.items() if run.breach},
    }


@contextlib.contextmanager
def _start_grader(max_processes: int) -> Iterator[_Grader]:
    uid = _unused_uid()
    for folder in (layout.REPO, layout.SCRATCH):
        empty_folder(folder)
        os.chown(folder, uid, uid)
    as_user: dict[str, Any] = {"user": uid, "group": uid, "extra_groups": [], "cwd": layout.HOME}
    process = subprocess.Popen(
        [str(layout.PYTHON), "-E", "-S", "-m", "harness.run", "grade", str(max_processes)],
        env={**layout.PROCESS_ENVIRONMENT, SOLE_USER_VARIABLE: str(uid)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        **as_user,
    )
    try:
        yield _Grader(process)
    finally:
        # Tests that have ended the grader may still be running. That user has no other process.
        subprocess.run(["bash", "-c", "kill -KILL -1"], capture_output=True, check=False, **as_user)
        process.wait()


def _unused_uid() -> int:
    """The grader ends every process of its user, and a cloud sandbox may run its own service as the usual one."""
    taken = set()
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            taken.update(status.read_bytes().partition(b"\nUid:")[2].split()[:4])
    uid = next(uid for uid in count(_FIRST_UID) if b"%d" % uid not in taken)
    if all(user.pw_uid != uid for user in pwd.getpwall()):
        with Path("/etc/passwd").open("a", encoding="utf-8") as users:
            users.write(f"grader:x:{uid}:{uid}::{layout.SCRATCH}:/bin/bash\n")
    return uid


@contextlib.contextmanager
def _kept_private(folder: Path) -> Iterator[None]:
    before = folder.stat()
    os.chown(folder, 0, 0)
    folder.chmod(0o700)
    try:
        yield
    finally:
        os.chown(folder, before.st_uid, before.st_gid)
        folder.chmod(before.st_mode)


def main(plan_file: Path, logs: Path) -> None:
    if os.getuid() != 0 or not layout.PRISTINE.is_dir():
        raise SystemExit("This grader runs only as root, in a fresh container of an exported task.")
    plan = from_json(json.loads(plan_file.read_bytes()), GradingPlan)
    patch = diff_trees(layout.PRISTINE, layout.REPO)
    with _kept_private(plan_file.parent), _kept_private(logs), _start_grader(plan.max_processes) as grader:
        verdict = grade(plan, patch, grader)
    reports = {
        "candidate.patch": patch,
        "verdict.json": json.dumps(verdict, indent=1) + "\n",
        "reward.txt": f"{verdict['solved']:d}\n",
    }
    # Some mounts ignore permissions, and Harbor prefers a reward.json to ours.
    for name in ("reward.json", *reports):
        shutil.rmtree(logs / name, ignore_errors=True)
        (logs / name).unlink(missing_ok=True)
    for name, text in reports.items():
        (logs / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
