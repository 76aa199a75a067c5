"""The dataset `cve`: it joins the tasks to their sandboxes and to grading."""

import logging
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict

from cvebench.cache import Records
from cvebench.errors import CveBenchError, UnsupportedError
from cvebench.files import fingerprint
from cvebench.grading.candidates import as_patch
from cvebench.grading.changes import StagedTree
from cvebench.grading.environment import Environment
from cvebench.grading.oracle import GRADER_VERSION, REVIEW_VERSION
from cvebench.grading.quick import quick_check
from cvebench.results.records import Candidate, CandidateKind, TaskFacts, Verdict
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.tasks.corpus import Corpus
from cvebench.tasks.formats import Expected
from cvebench.tasks.recipe import recipe_for
from cvebench.tasks.task import PROMPT_TYPES
from harness.patch import PatchError

log = logging.getLogger(__name__)


class CveDataset:
    name = "cve"
    prompt_types = PROMPT_TYPES
    candidate_kinds: tuple[CandidateKind, ...] = ("patch", "full_file", "repo_dir")
    review_fingerprint = fingerprint(REVIEW_VERSION)

    def __init__(self, corpus: Corpus, sandboxes: Sandboxes) -> None:
        self.corpus = corpus
        self.sandboxes = sandboxes
        self.limits = sandboxes.limits.as_recorded()
        self._environments: dict[str, Environment] = {}
        self._proofs = Records(corpus.cache_dir, "proofs")

    def task_ids(self) -> list[str]:
        return self.corpus.ids

    def facts(self, task_id: str) -> TaskFacts:
        meta = self.corpus.task(task_id).meta
        fix_files = [] if self.unsupported(task_id) else self.corpus.source(task_id).fix_files
        suite = self.corpus.suite_of(task_id)
        return TaskFacts(
            project=meta.project,
            cwe=meta.cwe,
            cvss=meta.cvss,
            published=meta.published,
            fix_files=fix_files,
            flaws=list(meta.flaws),
            suite=suite and suite.id,
            suite_size=suite and len(suite.tasks),
        )

    def has_prompt(self, task_id: str, prompt_type: str) -> bool:
        return self.corpus.has_prompt(task_id, prompt_type)

    def prompt(self, task_id: str, prompt_type: str) -> str:
        return self.corpus.prompt(task_id, prompt_type)

    def inputs_fingerprint(self, task_id: str, prompt_type: str) -> str:
        return fingerprint(self.corpus.task(task_id).source_fingerprint, self.prompt(task_id, prompt_type))

    def grading_fingerprint(self, task_id: str) -> str:
        # With the suite in it, a new version of that grades stored candidates again, and so takes them in.
        suite = self.corpus.suite_of(task_id)
        content = self.corpus.task(task_id).grading_fingerprint
        return fingerprint(content, GRADER_VERSION, self.limits, *([suite.id] if suite else []))

    def unsupported(self, task_id: str) -> str | None:
        backend = self.sandboxes.backend
        if self.corpus.task(task_id).dockerfile is None or backend.runs_dockerfiles:
            return None
        return f"{task_id} has its own Dockerfile, which {backend.name} cannot build. Use --sandbox docker."

    def check(self) -> None:
        self.sandboxes.backend.check()

    def environment(self, task_id: str, *, build: bool = True) -> Environment:
        if task_id not in self._environments:
            if reason := self.unsupported(task_id):
                raise UnsupportedError(reason)
            task, source = self.corpus.task(task_id), self.corpus.source(task_id)
            backend, recipe = self.sandboxes.backend, recipe_for(task, source)
            image = backend.build(recipe) if build else backend.find(recipe)
            if image is None:
                raise CveBenchError(f"{task_id} is not built, or is out of date. Leave out --skip-build.")
            self._environments[task_id] = Environment(task, source, image, self.sandboxes)
        return self._environments[task_id]

    def prepare(self, task_id: str) -> None:
        environment = self.environment(task_id)
        if environment.proven_ids:
            return
        if problem := self.corpus.suite_problem(task_id):
            log.warning("%s", problem)
        environment.proven_ids = self._proofs.get(self._proof_key(task_id), Expected)
        if environment.proven_ids is None:
            environment.proven_ids = quick_check(environment)
            self.remember_proof(task_id)
        if environment.proven_ids != environment.task.expected:
            log.warning(
                "%s: expected.json is missing or lacks some hidden tests, so the ids seen on this machine are "
                "used. Run `cve-bench validate` on the task to freeze them for every machine.",
                task_id,
            )

    def remember_proof(self, task_id: str) -> None:
        self._proofs.put(self._proof_key(task_id), self.environment(task_id).expected)

    def warm_up_grading(self, task_id: str) -> AbstractContextManager[object]:
        environment = self._environments.get(task_id)
        return self.sandboxes.starting_ahead(environment.image, "grade") if environment else nullcontext()

    def grade(self, task_id: str, candidate: Candidate, *, test_if_empty: bool = False) -> Verdict:
        try:
            patch = self.as_patch(task_id, candidate)
        except PatchError as error:
            return Verdict(status="model_failure", failure_reason=error.reason, failure_detail=str(error))
        return self.environment(task_id).grade(patch, test_if_empty=test_if_empty)

    def stage(self, task_id: str, candidate: Candidate) -> StagedTree:
        return self.environment(task_id).stage(self.as_patch(task_id, candidate))

    def as_patch(self, task_id: str, candidate: Candidate) -> str:
        """Any kind of candidate as a diff against the vulnerable tree. Raises `PatchError`."""
        return as_patch(self.corpus.source(task_id), candidate)

    def _proof_key(self, task_id: str) -> str:
        """A proof is stored once both sides have got the right verdicts, with this very content."""
        image, limits = self.environment(task_id).image.id, asdict(self.sandboxes.limits)
        return fingerprint(self.corpus.task(task_id).grading_fingerprint, GRADER_VERSION, image, limits)
