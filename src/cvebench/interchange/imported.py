"""Predictions as one more agent, so that they are planned, graded and stored as any attempt is."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cvebench.agents.interface import Agent
from cvebench.datasets.cve import CveDataset
from cvebench.datasets.interface import Dataset
from cvebench.files import fingerprint
from cvebench.grading.grader import Grader
from cvebench.interchange.predictions import Prediction
from cvebench.interchange.usage import record_usage
from cvebench.models.journal import Journal
from cvebench.results.records import PREDICTIONS_AGENT, AgentSettings, AttemptKey, Submission
from cvebench.results.store import RunFolder
from cvebench.runner.plan import Plan, make_plan
from cvebench.tasks.selection import OPTIONAL_PROMPT_TYPES
from harness.globs import matches
from harness.patch import PatchError
from harness.patch.tree import NEVER_CONTENT, walk

log = logging.getLogger(__name__)


class PredictionAgent:
    name = PREDICTIONS_AGENT
    paid_model = None
    settings = AgentSettings()

    def __init__(self, dataset: Dataset, model_id: str, predictions: Sequence[Prediction]) -> None:
        self.model_id = model_id
        self._dataset = dataset
        self._predictions = {p.key.identity: p for p in predictions if p.key.model_id == model_id}

    def own_inputs(self, key: AttemptKey) -> str | None:
        if (prediction := self._predictions.get(key.identity)) is None:
            return None
        worktree = prediction.candidate.worktree
        content = worktree and _folder_fingerprint(Path(worktree))
        # Only where there are some, so that a result stored without them stays current.
        extras = [
            part.model_dump(exclude_none=True) for part in (prediction.usage, prediction.trajectory) if part
        ]
        return fingerprint(
            prediction.candidate.model_dump(), prediction.metadata, content, *filter(None, extras)
        )

    def unsupported(self, task_id: str) -> None:
        return None

    def probe(self) -> None:
        return None

    def work(self, submission: Submission, priority: int, journal: Journal) -> None:
        if (prediction := self._predictions.get(submission.identity)) is None:
            return
        submission.metadata = prediction.metadata
        record_usage(submission, prediction.usage, prediction.trajectory)
        candidate = prediction.candidate.model_copy()
        if isinstance(self._dataset, CveDataset) and candidate.exists:
            # The patch outlives the folder. If none can be made, grading meets the same error and records it.
            with suppress(PatchError):
                candidate.patch = self._dataset.as_patch(submission.cve_id, candidate)
        for name, value in candidate:
            setattr(submission, name, value)


def plan_predictions(
    dataset: Dataset,
    grader: Grader,
    predictions: Sequence[Prediction],
    task_ids: Sequence[str],
    folder: RunFolder,
    *,
    regrade: bool = False,
) -> Plan:
    """Each model, prompt type and trial that the file names is scored on every one of `task_ids`."""
    attempts = list(_attempts(dataset, predictions, task_ids))
    predicted = {prediction.key.identity for prediction in predictions}
    in_scope = {key.identity for key, _ in attempts}
    if outside := len(predicted - in_scope):
        log.info(
            "%d prediction(s) are for tasks outside --task, --suite and --limit, and are left out.", outside
        )
    if missing := len(in_scope - predicted):
        log.warning(
            "%d of %d attempt(s) have no prediction, and count as failures. --task and --limit narrow the scope.",
            *(missing, len(in_scope)),
        )
    plan = make_plan(dataset, grader, iter(attempts), folder, regrade=regrade)
    plan.nothing_to_grade = in_scope - predicted
    # The result may be the last copy of an earlier prediction.
    replaced = {attempt.file for attempt in plan.todo if attempt.step == "work"}
    plan.to_trash += [row for row in plan.history if row.file in replaced and row.has_candidate]
    return plan


def _attempts(
    dataset: Dataset, predictions: Sequence[Prediction], task_ids: Sequence[str]
) -> Iterator[tuple[AttemptKey, Agent]]:
    series = {(p.key.model_id, p.key.prompt_type, p.key.trial): p.key for p in predictions}
    agents = {model: PredictionAgent(dataset, model, predictions) for model in {name[0] for name in series}}
    for task_id in task_ids:
        for key in series.values():
            if key.prompt_type not in OPTIONAL_PROMPT_TYPES or dataset.has_prompt(task_id, key.prompt_type):
                yield key.model_copy(update={"cve_id": task_id}), agents[key.model_id]


def _folder_fingerprint(folder: Path) -> str | None:
    try:
        paths = walk(folder, lambda path: matches(path, NEVER_CONTENT))
        return fingerprint({path: _digest(folder / path) for path in paths})
    except OSError:
        # Grading reports it, for this attempt alone.
        return None


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
