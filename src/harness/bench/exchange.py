"""The host's part in grading: send a patch, then each set of tests. An exported task's verifier plays it too."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from harness.bench.verdict import HIDDEN, FrozenIds
from harness.layout import SECURITY_TESTS
from harness.protocol import Channel, Staged, StagePatch, TestSet, TestSetRun


@dataclass(frozen=True)
class GradingPlan:
    """All that an exported task's verifier needs."""

    request: StagePatch
    """With an empty patch, in place of the candidate's."""
    test_sets: list[TestSet]
    frozen: FrozenIds
    max_processes: int


@dataclass
class Evidence:
    """What was seen of one patch. Judging comes after."""

    staged: Staged = field(default_factory=Staged)
    runs: dict[str, TestSetRun] = field(default_factory=dict)
    lost: str | None = None
    """Why the sandbox died after it was given the patch."""
    duration_s: float = 0.0

    def run(self, name: str) -> TestSetRun:
        return self.runs.get(name) or TestSetRun()

    @property
    def was_cut_short(self) -> bool:
        return self.lost is not None or any(run.breach for run in self.runs.values())

    @property
    def has_unfinished_run(self) -> bool:
        """A signal or a crash also ends pytest early, and leaves no other sign."""
        return self.was_cut_short or any(run.planted is None for run in self.runs.values())


def gather(
    evidence: Evidence,
    channel: Channel,
    request: StagePatch,
    test_sets: Iterable[TestSet],
    *,
    test_if_empty: bool = False,
) -> None:
    """Fills in `evidence` as it goes, so that the caller keeps what was seen if the channel fails."""
    channel.send(request)
    staged = evidence.staged = channel.receive(Staged)
    if staged.failure_reason or not (staged.changed or test_if_empty):
        return
    for test_set in test_sets:
        channel.send(test_set)
        run = channel.receive(TestSetRun, runs_tests=True)
        evidence.runs[test_set.name] = _with_portable_ids(run) if test_set.name == HIDDEN else run


def _with_portable_ids(run: TestSetRun) -> TestSetRun:
    """A hidden test has one id, wherever run_tests.sh put the file and whatever else it ran."""
    name = SECURITY_TESTS.name
    parts = ((*test_id.partition("::")[::2], test) for test_id, test in run.tests.items())
    tests = {f"{name}::{rest}": test for file, rest, test in parts if file.rpartition("/")[2] in (name, "")}
    errors = [text for module, text in run.collection_errors.items() if module.rpartition("/")[2] == name]
    return replace(run, tests=tests, collection_errors={name: errors[0]} if errors else {})
