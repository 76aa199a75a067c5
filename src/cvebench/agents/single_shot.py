"""The single-shot agent: one prompt, one completion, one candidate."""

from typing import Protocol

from cvebench.agents.access import ModelAccess
from cvebench.agents.excerpt import LISTING_CHARS, NAMED_CHARS, RELATED_CHARS, excerpt
from cvebench.agents.replies import candidate_from
from cvebench.datasets.brief import Brief
from cvebench.datasets.cve import CveDataset
from cvebench.files import fingerprint
from cvebench.models.errors import HardTimeout
from cvebench.models.gateway import record_turn
from cvebench.models.journal import Journal
from cvebench.results.records import AttemptKey, StopReason, Submission

SINGLE_SHOT_AGENT = "single-shot"
SYSTEM_PROMPT = (
    "You are a software engineer. You have no tools and one reply, so give your whole answer in it."
)
_ANSWER_FORMATS = {
    "patch": "Reply with your whole change as one unified diff, in a fenced block marked diff. Give paths from the "
    "repository's root, as in `--- a/path` and `+++ b/path`, and copy context lines exactly.",
    "completion": "Reply with the missing code alone, in one fenced block. Do not repeat the code around it.",
}


class Briefs(Protocol):
    def brief(self, task_id: str, prompt_type: str) -> Brief: ...


class CveBriefs:
    """On `cve` it is shown the files that the reference fix changes, as they were before it."""

    def __init__(self, dataset: CveDataset) -> None:
        self._dataset = dataset

    def brief(self, task_id: str, prompt_type: str) -> Brief:
        source = self._dataset.corpus.source(task_id)
        statement = self._dataset.prompt(task_id, prompt_type)
        return Brief(statement, "patch", tree=source.vulnerable, show=tuple(source.fix_files))

    def shown(self, task_id: str) -> str:
        task = self._dataset.corpus.task(task_id)
        return fingerprint(task.reference.paths if task.reference else task.meta.fix_files)


class SingleShotAgent:
    name = SINGLE_SHOT_AGENT

    def __init__(self, briefs: Briefs, access: ModelAccess, *, is_default: bool = False) -> None:
        self.model_id = access.model_id
        self.paid_model = access.model
        self._briefs = briefs
        self._pool = access.pool
        self._is_default = is_default
        self._system = access.system_prompt or SYSTEM_PROMPT
        self.settings = access.settings(
            max_turns=1,
            max_tokens=access.requests.max_tokens,
            instructions=fingerprint(
                self._system, _ANSWER_FORMATS, NAMED_CHARS, RELATED_CHARS, LISTING_CHARS
            ),
        )

    def own_inputs(self, key: AttemptKey) -> str | None:
        return self._briefs.shown(key.cve_id) if isinstance(self._briefs, CveBriefs) else None

    def unsupported(self, task_id: str) -> None:
        return None

    def probe(self) -> str | None:
        problem = self._pool.probe(self.paid_model, self._system, ())
        if problem and self._is_default and "does not know the model" in problem:
            return f"{problem} This agent's default, {self.paid_model.id}, may have been withdrawn: pass --model."
        return problem

    def work(self, submission: Submission, priority: int, journal: Journal) -> None:
        brief = self._briefs.brief(submission.cve_id, submission.prompt_type)
        submission.system_prompt, submission.prompt = self._system, _prompt(brief)
        submission.stop_reason, text = self._ask(submission, priority, journal)
        for name, value in candidate_from(text, brief):
            setattr(submission, name, value)

    def _ask(self, submission: Submission, priority: int, journal: Journal) -> tuple[StopReason, str]:
        conversation = self._pool.converse(
            *(self.paid_model, self._system, ()),
            attempt=submission.label,
            priority=priority,
            trial=submission.trial,
            journal=journal,
        )
        try:
            reply = conversation.send(submission.prompt)
        except HardTimeout:
            return "model_timeout", ""
        record_turn(submission, reply)
        if reply.end == "tool_use" or reply.end == "malformed_call":
            return "finished", reply.text
        return reply.end, reply.text


def _prompt(brief: Brief) -> str:
    sources = excerpt(brief.tree, brief.statement, brief.show) if brief.tree else ""
    return "\n\n".join(filter(None, [brief.statement, sources, _ANSWER_FORMATS.get(brief.answer)]))
