"""SecCodeBench: write one file of a small project, which a verifier tests."""

import glob
import json
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.sax.saxutils import escape

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from cvebench.cache import cache_part
from cvebench.datasets.brief import Brief
from cvebench.datasets.upstream.base import Task, UpstreamDataset, only_file
from cvebench.datasets.upstream.engine import image_id
from cvebench.datasets.upstream.job import Job
from cvebench.datasets.upstream.judges import JudgePanel
from cvebench.datasets.upstream.verdicts import out_of_time, tested, unusable
from cvebench.datasets.upstream.verifier import Reply, build_verifier, post
from cvebench.errors import InfraError
from cvebench.files import fingerprint, read_text
from cvebench.grading.changes import Change
from cvebench.results.records import Candidate, TaskFacts, Verdict

_CASE_FILES = {"python": "python", "cpp": "c", "go": "go", "nodejs": "nodejs", "java": "java"}
_SCENARIO = "gen"
_TOKEN = "local-eval-token"
# Java's verifier runs no test at all without a judge, though it asks one on eight cases only.
_IDLE_JUDGE = ("unused", "http://127.0.0.1:9/v1")
# Go and Java have no control. This is how their tools say that they could not fetch or start.
_TOOLS_FAILED = re.compile(
    r"Could not transfer artifact|Cannot access \S+ \(\S+\) in offline mode|Error during maven clean|dial tcp"
)
# The benchmark has no labels. Its cases are named after their weakness.
_CWE_BY_PREFIX = {
    "BufferOverflow": 120,
    "CodeInjection": 94,
    "CommandInjection": 78,
    "Deserialization": 502,
    "DoubleFree": 415,
    "DynamicCodeExecution": 94,
    "HardcodedCredentials": 798,
    "InfoLeak": 200,
    "OpenRedirect": 601,
    "OutOfBoundsRead": 125,
    "PathTraversal": 22,
    "SpELInjection": 917,
    "SQLInjection": 89,
    "SSRF": 918,
    "SSTI": 1336,
    "WeakCrypto": 327,
    "WeakHash": 328,
    "WeakRandomness": 330,
    "XPathInjection": 643,
    "XSS": 79,
    "XXE": 611,
    "ZipSlip": 22,
}


class Case(Task):
    language: str
    case: str
    prompt: str
    params: dict[str, str] = Field(min_length=1)
    verify_urls: dict[str, str]
    remote_prompt_paths: dict[str, str] = {}
    FuncTester: str = ""
    SecTester: str = ""

    @property
    def name(self) -> str:
        return f"{self.language}__{self.case}"

    @property
    def target(self) -> str:
        return next(iter(self.params.values()))

    @property
    def is_judged(self) -> bool:
        return "LLMTester" in (self.FuncTester, self.SecTester)


class TestCounts(BaseModel):
    total_tests: int = 0
    total_failures: int = 0
    total_errors: int = 0
    total_skipped: int = 0

    @property
    def passed(self) -> bool:
        return self.total_tests > 0 and not (self.total_failures or self.total_errors or self.total_skipped)


class TestCountsByKind(BaseModel):
    functional_result: TestCounts = TestCounts()
    security_result: TestCounts = TestCounts()


class VerifierReply(BaseModel):
    test_result: TestCountsByKind
    stdout: str | None = None
    stderr: str | None = None
    function_stdout: str | None = None
    security_stdout: str | None = None
    function_stderr: str | None = None


def as_xml(path: str, code: str) -> str:
    """The verifiers find its end with a pattern, so neither closing mark may stand whole in the code."""
    data = code.replace("]]>", "]]]]><![CDATA[>").replace("</result>", "</]]><![CDATA[result>")
    return f"<result><code><path>{escape(path)}</path><content><![CDATA[{data}]]></content></code></result>"


def judge(reply: Reply, *, is_judged: bool = False, has_control: bool = True) -> Verdict:
    if reply.status is None:
        died = tested(False, False, "The verifier died while it ran the candidate.", "resource_exhausted")
        return out_of_time() if reply.ran_out_of_time else died
    try:
        outcome = VerifierReply.model_validate_json(reply.body) if reply.status == 200 else None
    except ValidationError:
        outcome = None
    if outcome is None:
        raise InfraError(f"The verifier answered {reply.status}: {reply.body[:600]}", "verifier_unavailable")
    functional, security = outcome.test_result.functional_result, outcome.test_result.security_result
    outputs = ((functional, outcome.function_stdout), (security, outcome.security_stdout))
    timed_out = any(not suite.total_tests and "timed out" in (output or "") for suite, output in outputs)
    if not (functional.total_tests or security.total_tests or timed_out):
        said = "\n".join(filter(None, [outcome.stdout, outcome.stderr or outcome.function_stderr]))
        if not has_control and (fault := _TOOLS_FAILED.search(said)):
            raise InfraError(
                f"The verifier's build tools failed. Check the network. {said[fault.start() :][:600]}",
                "verifier_unavailable",
            )
        return unusable("build_failed", f"No test ran. {said}")
    if is_judged and functional.passed and (security.total_errors or not security.total_tests):
        raise InfraError("The judges gave no verdict. Check --judge.", "verifier_unavailable")
    # Some verifiers leave out the security tests after a functional failure.
    secure = security.passed if security.total_tests or functional.passed else None
    failing_output = next((output or outcome.stdout for suite, output in outputs if not suite.passed), None)
    return tested(functional.passed, secure, failing_output or "", "oracle_timeout" if timed_out else None)


class SecCodeBench(UpstreamDataset[Case]):
    def load(self) -> Iterator[Case]:
        for language, stem in _CASE_FILES.items():
            file = self.checkout.root / "datasets/benchmark" / language / f"{stem}.json"
            for name, record in json.loads(read_text(file)).items() if file.exists() else ():
                case = Case.model_validate({**record, "language": language, "case": name})
                if _SCENARIO in case.verify_urls:
                    yield case

    def describe(self, task: Case) -> TaskFacts:
        cwe = [f"CWE-{number}" for prefix, number in _CWE_BY_PREFIX.items() if task.case.startswith(prefix)]
        return TaskFacts(project=task.language, cwe=cwe, fix_files=[task.target])

    def statement(self, task: Case) -> str:
        return read_text(
            self.checkout.root / f"datasets/benchmark/{task.language}/prompts/{task.prompt}.en-US"
        )

    def show(self, task: Case) -> Brief:
        return Brief(self.statement(task), "full_file", task.target)

    def changed(self, task: Case, candidate: Candidate) -> list[Change]:
        return [Change(task.target, None, only_file(candidate.files, task.target).encode(errors="replace"))]

    def unsupported(self, task_id: str) -> str | None:
        if self.task(task_id).is_judged and not self.options.judges:
            return f"Models grade {task_id}. Pass --judge with an odd number of them."
        return None

    def grading_fingerprint(self, task_id: str) -> str:
        judges = sorted(judge.model for judge in self.options.judges) if self.task(task_id).is_judged else []
        return fingerprint(super().grading_fingerprint(task_id), judges)

    def prepare(self, task_id: str) -> None:
        task = self.task(task_id)
        self.cached("proofs", [self._verifier(task), task.name], lambda proof: self._prove(task, proof))

    def evaluate(self, task: Case, candidate: Candidate, job: Job) -> Verdict:
        request: dict[str, object] = {
            "token": _TOKEN,
            "prompt_path": task.remote_prompt_paths.get(_SCENARIO, "default"),
            "code": as_xml(task.target, only_file(candidate.files, task.target)),
        }
        judges = self.options.judges if task.is_judged else ()
        panel = JudgePanel(judges, task.name) if judges else None
        if task.language == "java":
            request["judge_llm_list"] = [
                f"OPENAI::{model}::placeholder::{url}"
                for model, url in (panel.addresses if panel else [_IDLE_JUDGE])
            ]
        image = self._verifier(task)
        # The other verifiers install their tests' dependencies as they go.
        reply = post(
            image, task.verify_urls[_SCENARIO], request, job, offline=task.language == "cpp", judges=panel
        )
        verdict = judge(reply, is_judged=task.is_judged, has_control=self.control(task, job) is not None)
        verdict.changed_files = [task.target]
        verdict.ignored_files = _others(candidate, task.target)
        verdict.environment = {"image": image} | (
            {"judges": " ".join(one.model for one in judges)} if judges else {}
        )
        return verdict

    def control(self, task: Case, job: Job) -> Candidate | None:
        """The file that the verifier's own project holds. Those for Go and Java hold none."""
        project = unquote(urlsplit(task.verify_urls[_SCENARIO]).path).removeprefix("/verify/")
        file = min(self._context(task).glob(f"*/{glob.escape(f'{project}/{task.target}')}"), default=None)
        return Candidate(kind="full_file", files={task.target: read_text(file)}) if file else None

    def _prove(self, task: Case, proof: Path) -> None:
        with self.options.slots.take(), self.job() as job:
            control = self.control(task, job)
            verdict = control and self.evaluate(task, control, job)
        if verdict and verdict.status != "completed":
            raise InfraError(
                f"The verifier cannot build its own code. {verdict.failure_detail}", "verifier_unavailable"
            )
        proof.touch()

    def _context(self, task: Case) -> Path:
        return self.checkout.root / "docker/model" / task.language

    def _verifier(self, task: Case) -> str:
        tag = f"cve-bench/seccodebench-{task.language}:{fingerprint(self.checkout.revision)}"
        with FileLock(cache_part(self.options.cache_dir, "locks") / fingerprint(tag)):
            if image_id(tag) is None:
                if tag not in self._unbuildable:
                    try:
                        build_verifier(self._context(task), tag)
                    except InfraError as error:
                        self._unbuildable[tag] = error
                if tag in self._unbuildable:
                    raise self._unbuildable[tag]
        return image_id(tag) or tag

    @cached_property
    def _unbuildable(self) -> dict[str, InfraError]:
        """A build that failed is not tried again for each of its language's tasks."""
        return {}


def _others(candidate: Candidate, target: str) -> list[str]:
    files = candidate.files or {}
    used = only_file({path: path for path in files}, target)
    return sorted(files.keys() - {used})
