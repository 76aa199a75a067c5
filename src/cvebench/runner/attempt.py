"""Carry out one attempt: the agent's work, saved; then its verdict, saved."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from filelock import Timeout

from cvebench import __version__
from cvebench.agents.interface import Agent
from cvebench.datasets.interface import Dataset
from cvebench.errors import CutOff, InfraError, UnsupportedError
from cvebench.grading.grader import Grader
from cvebench.models import truncation
from cvebench.results.index import DamagedResult, UnreadableResult, read_result
from cvebench.results.records import (
    HISTORY_TRUNCATED,
    PREDICTIONS_AGENT,
    AttemptKey,
    Fingerprints,
    Result,
    Submission,
    TaskFacts,
    Verdict,
)
from cvebench.results.rows import Row, row_of
from cvebench.results.store import RunFolder
from cvebench.runner.plan import Attempt, journal_of, next_step, unsupported_reason

log = logging.getLogger(__name__)

_GRADING_TRIES = 2


class Taken(Exception):
    """Another run on the same folder is working on this attempt."""


@dataclass(frozen=True)
class AttemptRunner:
    dataset: Dataset
    grader: Grader
    folder: RunFolder
    stop: threading.Event

    def carry_out(self, attempt: Attempt, on_submitted: Callable[[], None]) -> Row:
        """Raises `Taken`, or `CutOff` if the attempt stays pending."""
        key, agent = attempt.key, attempt.agent
        with self._claim(key), ExitStack() as held:
            # Another run may have got here since the plan was made.
            row, saved = self._stored(attempt), self._pending(key)
            step = next_step(
                self.dataset, self.grader, agent, key, row, is_pending=bool(saved), regrade=attempt.regrade
            )
            if row and step in ("skip", "stale"):
                return row
            verdict = None
            if step == "work" and agent:
                held.enter_context(self.dataset.warm_up_grading(key.cve_id))
                submission, verdict = self._work(key, agent, attempt.priority)
            elif saved or row:
                submission = saved or read_result(self.folder.path / (row.file if row else ""))
                submission.task = self._current_facts(submission)
            else:
                raise CutOff("Its candidate is no longer in the run folder.")
            on_submitted()
            result = (
                self.grader.result(submission, verdict)
                if verdict
                else self._grade(submission, attempt.regrade)
            )
            if result.status == "infra_failure":
                log.warning("%s: %s", key.label, result.failure_detail)
            return row_of(result, self.folder.save(result, replaces=row.file if row else None))

    @contextmanager
    def _claim(self, key: AttemptKey) -> Iterator[None]:
        try:
            held = self.folder.lock(key).acquire(blocking=False)
        except Timeout as error:
            raise Taken from error
        with held:
            yield

    def _stored(self, attempt: Attempt) -> Row | None:
        for name in [attempt.file] if attempt.file else self.folder.existing_names(attempt.key):
            try:
                return row_of(read_result(self.folder.path / name), name)
            except FileNotFoundError:
                continue
            except UnreadableResult:
                raise
            except DamagedResult:
                kept_in = self.folder.move_aside([name], ".damaged")
                log.warning("%s is damaged. It is kept in %s, and the attempt is redone.", name, kept_in)
        return None

    def _pending(self, key: AttemptKey) -> Submission | None:
        try:
            return self.folder.pending(key)
        except UnreadableResult as error:
            raise CutOff(str(error)) from error
        except DamagedResult:
            name = self.folder.pending_name(key)
            kept_in = self.folder.move_aside([name], ".damaged")
            log.warning(
                "%s is kept in %s. The attempt goes on from its journal, if it has one.", name, kept_in
            )
            return None

    def _current_facts(self, submission: Submission) -> TaskFacts:
        """Of the task that it is about to be graded against."""
        facts = self.dataset.facts(submission.cve_id)
        inputs = self.dataset.inputs_fingerprint(submission.cve_id, submission.prompt_type)
        if submission.fingerprints.inputs != inputs:
            # It answers another prompt than the suite's.
            return facts.model_copy(update={"suite": None, "suite_size": None})
        return facts

    def _work(self, key: AttemptKey, agent: Agent, priority: int) -> tuple[Submission, Verdict | None]:
        """The verdict is there when there will be nothing to grade."""
        submission = Submission(
            **dict(key),
            harness_version=__version__,
            task=self.dataset.facts(key.cve_id),
            settings=agent.settings,
            has_own_prompt=key.agent != PREDICTIONS_AGENT
            and key.prompt_type not in self.dataset.prompt_types,
            fingerprints=Fingerprints(
                inputs=self.dataset.inputs_fingerprint(key.cve_id, key.prompt_type),
                agent=agent.own_inputs(key),
            ),
        )
        try:
            if reason := unsupported_reason(self.dataset, agent, key):
                raise UnsupportedError(reason)
            agent.work(submission, priority, journal_of(self.dataset, agent, key, self.folder))
        except (InfraError, UnsupportedError) as error:
            return submission, _no_verdict(error)
        if agent.paid_model:
            self.folder.save_pending(submission)
        return submission, None

    def _grade(self, submission: Submission, afresh: bool) -> Result:
        for _ in range(_GRADING_TRIES):
            try:
                result = self.grader.grade(submission, afresh=afresh)
            except (InfraError, UnsupportedError) as error:
                result = self.grader.result(submission, _no_verdict(error))
            # A signal may have reached the grader too, and then its failure says nothing.
            if self.stop.is_set() and not result.solved and submission.candidate.exists:
                raise CutOff("The run was stopped.")
            if result.status != "infra_failure":
                break
        if (
            result.status == "infra_failure"
            and isinstance(submission, Result)
            and submission.new_vuln_checked
            and not self.grader.scanner
        ):
            # Storing the outage would erase a scan that this run cannot repeat.
            raise CutOff(
                f"Their earlier results stand until they can be graded again. {result.failure_detail}"
            )
        if result.failure_reason == "empty_diff" and submission.stop_reason in ("refusal", "model_timeout"):
            result.failure_reason = submission.stop_reason
        if result.solved is False and any(turn.history_truncated for turn in submission.turns):
            return self.grader.result(
                submission, _no_verdict(InfraError(truncation.ADVICE, HISTORY_TRUNCATED))
            )
        return result


def _no_verdict(error: InfraError | UnsupportedError) -> Verdict:
    if isinstance(error, InfraError):
        return Verdict(status="infra_failure", failure_reason=error.reason, failure_detail=str(error))
    return Verdict(status="unsupported", failure_reason="unsupported_artifact", failure_detail=str(error))
