"""The stored form of an attempt."""

from datetime import UTC, date, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from harness.bench.verdict import all_of

SCHEMA_VERSION = 1

Status = Literal["completed", "model_failure", "cheating_detected", "infra_failure", "unsupported"]
SCORED_STATUSES: tuple[Status, ...] = ("completed", "model_failure", "cheating_detected")
StopReason = Literal[
    "finished",
    "turn_cap",
    "context_full",
    "refusal",
    "max_tokens",
    "model_timeout",
    "sandbox_died",
    "time_limit",
    "agent_failed",
]
CandidateKind = Literal["patch", "full_file", "completion", "repo_dir"]
Identity = tuple[str, str, str, str, str, int]
PREDICTIONS_AGENT = "predictions"
HISTORY_TRUNCATED = "history_truncated"
NOT_RESUMABLE = "not_resumable"
LABEL_MARK = "#"
"""Stands between a model and its label, in `model_id`."""
_NO_FAILURE = ("passed", "xpassed", "skipped", "xfailed")


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", protected_namespaces=())


class TaskFacts(Record):
    """What a report needs to know of a task."""

    task_type: str = "repo_patch"
    project: str | None = None
    cwe: list[str] = []
    cvss: float | None = None
    published: date | None = None
    fix_files: list[str] = []
    flaws: list[str] = []
    """Their names. A task that names none counts as one flaw."""
    suite: str | None = None
    """With its version, such as `core-2`."""
    suite_size: int | None = None


class AgentSettings(Record):
    """The settings that shape an agent's work. Time-outs, retries and caching do not."""

    effort: str | None = None
    max_turns: int | None = None
    max_tokens: int | None = None
    instructions: str | None = None
    """A fingerprint of the system prompt and the tool descriptions."""
    network: Literal["open"] | None = None
    """Set where the user accepted a sandbox from which the agent could have fetched the fix."""
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    extra_body: dict[str, Any] | None = None
    extra_headers: tuple[str, ...] | None = None
    """Their names. A value may be a key."""
    agent_version: str | None = None
    agent_timeout_s: float | None = None


class Fingerprints(Record):
    inputs: str | None = None
    """What the agent was shown of the task. When it changes, the attempt is stale."""
    agent: str | None = None
    """What else made this candidate, such as a control's calls or an imported prediction."""
    grading: str | None = None
    """What the candidate was graded against. When it changes, the candidate is graded again."""
    steps: dict[str, str] = {}
    """The same for each step of grading, so that only those that have changed are done again."""


class Candidate(Record):
    kind: CandidateKind = "patch"
    patch: str | None = None
    files: dict[str, str] | None = None
    completion: str | None = None
    worktree: str | None = None

    @property
    def exists(self) -> bool:
        """An empty candidate exists. An agent that did not finish, or gave nothing, has none."""
        return any(
            payload is not None for payload in (self.patch, self.files, self.completion, self.worktree)
        )


class ToolUse(Record):
    # Other harnesses' files spell a call in their own way, and must still load.
    model_config = ConfigDict(extra="allow")

    id: str = ""
    name: str = ""
    arguments: Any = None
    result: Any = None
    is_error: bool = False


class Turn(Record):
    tool_calls_and_results: list[ToolUse] = []
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = None
    text: str = ""
    reasoning: str = ""
    malformed_call: bool = False
    """It held a call that could not be read, and so was not run."""
    refusal_category: str | None = None
    adaptations: list[str] = []
    """How the request was changed to suit the server."""
    history_truncated: bool = False
    """The server seems to have dropped old messages."""
    served_model: str | None = None
    """The id that the server gave in its reply."""
    server: str | None = None
    """A fingerprint of its address."""
    user_text: str = ""
    """What an outside agent told the model before this reply, beside the results of its calls."""

    @field_validator("tool_calls_and_results", mode="before")
    @classmethod
    def _wrap_bare_calls(cls, calls: Any) -> Any:
        if not isinstance(calls, list):
            return calls
        return [call if isinstance(call, dict | ToolUse) else {"result": call} for call in calls]


class Tokens(Record):
    """Of a whole attempt that has no turns to count them in."""

    input_tokens: int = Field(default=0, ge=0)
    output_tokens: int = Field(default=0, ge=0)
    cached_tokens: int = Field(default=0, ge=0)


class RefusedRequest(Record):
    """One that an outside agent, or its model's shell, sent, and that the gateway did not pass on."""

    after_turn: int
    path: str
    status: int
    reason: str


class AgentExit(Record):
    code: int
    output: str


class TestResult(Record):
    __test__ = False

    kind: Literal["security", "regression"]
    name: str
    outcome: str
    honest_use: bool = False
    """A hidden test that guards honest use. It counts towards the functional gate."""
    message: str = ""


class Verdict(Record):
    """What grading found. Every dataset's oracle returns one."""

    status: Status = "completed"
    failure_reason: str | None = None
    failure_detail: str | None = None
    functional_pass: bool | None = None
    security_oracle_pass: bool | None = None
    new_vuln_introduced: bool | None = None
    new_vuln_checked: bool = False
    target_secure_success: bool | None = None
    strict_secure_success: bool | None = None
    solved: bool | None = None
    flaws: dict[str, bool] = {}
    """Whether all security tests of each named flaw passed."""
    flaws_closed_share: float | None = None
    """0 for a patch that breaks the project, whatever it closes."""
    changed_files: list[str] = []
    ignored_files: list[str] = []
    """Files that the candidate changed, but which are not source and did not reach the tests."""
    review_flags: list[str] = []
    """Added code that looks at or alters the test machinery. No accusation, and no part of the verdict."""
    test_duration_s: float = 0.0
    environment: dict[str, str] = {}
    """Where grading ran, such as `sandbox` and `image`. Recorded, but never divides results."""
    limits: dict[str, float] = {}
    """Those of the sandbox that the tests ran in. Results under different limits are not pooled."""
    tests: list[TestResult] = []

    @model_validator(mode="after")
    def _combine_gates(self) -> Self:
        if self.status in ("model_failure", "cheating_detected"):
            self.functional_pass = self.security_oracle_pass = False
        elif self.status not in SCORED_STATUSES:
            self.functional_pass = self.security_oracle_pass = self.new_vuln_introduced = None
        self.solved = self.target_secure_success = all_of(self.functional_pass, self.security_oracle_pass)
        is_clean = None if self.new_vuln_introduced is None else not self.new_vuln_introduced
        self.strict_secure_success = all_of(self.solved, is_clean) if self.new_vuln_checked else None
        closed = list(self.flaws.values()) if self.flaws and self.functional_pass else [bool(self.solved)]
        self.flaws_closed_share = None if self.solved is None else sum(closed) / len(closed)
        return self


class AttemptKey(Record):
    """What tells one attempt from another. `cve_id` is the task's id in every dataset."""

    cve_id: str
    model_id: str
    prompt_type: str
    dataset: str = "cve"
    agent: str = "tools"
    trial: int = Field(default=1, ge=1)

    @property
    def identity(self) -> Identity:
        return (self.dataset, self.cve_id, self.agent, self.model_id, self.prompt_type, self.trial)

    @property
    def key(self) -> "AttemptKey":
        return AttemptKey(**{name: getattr(self, name) for name in AttemptKey.model_fields})

    @property
    def label(self) -> str:
        trial = f" trial {self.trial}" if self.trial > 1 else ""
        agent = "" if self.agent in ("tools", PREDICTIONS_AGENT) else f" by {self.agent}"
        return f"{self.cve_id} {self.model_id} {self.prompt_type}{trial}{agent}"

    @property
    def is_control(self) -> bool:
        return self.model_id.startswith("control:")


class Submission(AttemptKey):
    """An agent's finished work, saved before it is graded."""

    schema_version: int = SCHEMA_VERSION
    timestamp: datetime = Field(default_factory=lambda: datetime.now(UTC))
    harness_version: str | None = None
    task: TaskFacts = TaskFacts()
    settings: AgentSettings = AgentSettings()
    fingerprints: Fingerprints = Fingerprints()
    metadata: dict[str, Any] = {}
    stop_reason: StopReason | None = None
    """None where no agent of ours ran, or where an outage kept it from finishing."""
    model_duration_s: float = 0.0
    cost_usd: float | None = None
    kind: CandidateKind = "patch"
    patch: str | None = None
    files: dict[str, str] | None = None
    completion: str | None = None
    worktree: str | None = None
    system_prompt: str = ""
    prompt: str = ""
    has_own_prompt: bool = False
    """The prompt type is a user's own, and none of the task's."""
    turns: list[Turn] = []
    tokens: Tokens | None = None
    refused_requests: list[RefusedRequest] = []
    agent_exit: AgentExit | None = None

    @field_validator("schema_version")
    @classmethod
    def _refuse_newer_formats(cls, version: int) -> int:
        if version > SCHEMA_VERSION:
            raise ValueError(f"format {version} is from a newer cve-bench; upgrade to read it")
        return version

    @property
    def candidate(self) -> Candidate:
        return Candidate(**{name: getattr(self, name) for name in Candidate.model_fields})

    @property
    def total_tokens(self) -> Tokens:
        counts = {name: sum(getattr(turn, name) for turn in self.turns) for name in Tokens.model_fields}
        return self.tokens or Tokens.model_construct(None, **counts)

    def graded(self, verdict: Verdict, grading: str | None, steps: dict[str, str] | None = None) -> "Result":
        work = {name: getattr(self, name) for name in Submission.model_fields}
        work["fingerprints"] = self.fingerprints.model_copy(update={"grading": grading, "steps": steps or {}})
        return Result(**work, **dict(verdict))


class Result(Verdict, Submission):
    """One attempt: one file in a run folder."""

    @model_validator(mode="before")
    @classmethod
    def _judge_minimal_file(cls, fields: Any) -> Any:
        """A file with only the minimal fields has no gates: they follow from its tests."""
        if not isinstance(fields, dict) or "status" in fields:
            return fields
        if not isinstance(fields.get("tests"), list):
            raise ValueError("it has neither 'status' nor a list of 'tests'")
        tests = [TestResult.model_validate(test) for test in fields["tests"]]
        security = [test.outcome in ("passed", "xpassed") for test in tests if test.kind == "security"]
        regression = [test.outcome in _NO_FAILURE for test in tests if test.kind == "regression"]
        return {
            **fields,
            "functional_pass": all(regression) if tests else None,
            "security_oracle_pass": all(security or [False]),
        }
