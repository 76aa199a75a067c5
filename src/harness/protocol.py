"""Every message on the pipe between the host and a sandbox. One is a line: its class's name, then its JSON.

The sandbox begins with `Ready`. The host then sends the first message of the mode that it was started in.
"""

import json
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, Literal, Protocol, TypeVar, get_args, get_origin

from harness.bench.ids import covers

Breach = Literal["timeout", "memory"]
ReplyEnd = Literal["finished", "tool_use", "max_tokens", "malformed_call", "refusal", "context_full"]
LoopEnd = Literal["finished", "turn_cap", "refusal", "context_full"]


@dataclass(frozen=True)
class Message:
    # The host checks what it receives with pydantic.
    __pydantic_config__ = {"extra": "forbid"}
    __test__ = False


@dataclass(frozen=True)
class Ready(Message):
    pass


@dataclass(frozen=True)
class Allowance(Message):
    """For one run of untrusted code."""

    timeout_s: float
    memory_mb: int


# The mode `agent`: StartAgent; then for each turn a ModelRequest, its ModelReply and a CallReport for each
# call; then AgentStopped.


@dataclass(frozen=True)
class StartAgent(Message):
    prompt: str
    max_turns: int
    run_tests: str
    allowance: Allowance
    source: list[str] | None
    tests: list[str] | None
    has_shell: bool = False


@dataclass(frozen=True)
class ModelRequest(Message):
    text: str | None
    """What to tell the model. `None` tells it the results that were reported since its last reply."""


@dataclass(frozen=True)
class ToolCall(Message):
    id: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    """Why the call must not be run, such as broken JSON. The model is told this instead of a result."""

    @property
    def edits(self) -> bool:
        return self.name in ("edit_file", "create_file", "delete_file", "run_command")

    @property
    def runs_tests(self) -> bool:
        return self.name in ("run_pytest", "run_command") and self.error is None


@dataclass(frozen=True)
class ModelReply(Message):
    end: ReplyEnd
    tool_calls: list[ToolCall]


@dataclass(frozen=True)
class CallReport(Message):
    output: str
    is_error: bool
    patch: str | None
    """The whole patch so far, if the call changed it. So a sandbox that dies loses no edit."""


@dataclass(frozen=True)
class AgentStopped(Message):
    reason: LoopEnd


# The mode `outside`: StartOutside; then for each of the agent's requests an HttpRequest, a TreeState while
# the model thinks, and an HttpReply; then OutsideEnded.


@dataclass(frozen=True)
class StartOutside(Message):
    command: str
    prompt: str
    environment: dict[str, str]
    allowance: Allowance
    """Its time does not run while a request is with the host."""


@dataclass(frozen=True)
class HttpRequest(Message):
    method: str
    path: str
    headers: dict[str, str]
    body: str


@dataclass(frozen=True)
class TreeState(Message):
    patch: str | None
    """The whole patch so far, if it has changed. So a sandbox that dies loses no edit."""
    source_hash: str
    """Of the changes that two runs of the same commands must agree on."""


@dataclass(frozen=True)
class HttpReply(Message):
    status: int
    body: str
    content_type: str = "application/json"
    ends_agent: bool = False


@dataclass(frozen=True)
class OutsideEnded(Message):
    exit_code: int
    output: str
    breach: Breach | None
    patch: str
    has_changed_source: bool
    missed_last_reply: bool
    """It hung up before the reply came."""


# The mode `grade`: StagePatch and its Staged; then any number of times a TestSet and its TestSetRun.


@dataclass(frozen=True)
class StagePatch(Message):
    patch: str
    source: list[str] | None
    tests: list[str] | None
    run_tests: str
    allowance: Allowance
    wants_files: bool = False


@dataclass(frozen=True)
class StagedFile(Message):
    """Each side in base 64, or `None` where there is no such file."""

    before: str | None
    after: str | None


@dataclass(frozen=True)
class Staged(Message):
    changed: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    failure_reason: str | None = None
    failure_detail: str | None = None
    review_flags: list[str] = field(default_factory=list)
    files: dict[str, StagedFile] = field(default_factory=dict)
    """The changed files, if they were asked for."""


@dataclass(frozen=True)
class TestSet(Message):
    """The tests of one run of pytest."""

    name: str
    arguments: list[str]
    hidden_tests: str | None = None
    """The text of `test_security.py`, for the set that runs it."""
    repo_files: dict[str, str] = field(default_factory=dict)
    """Files laid over the tree for this set alone, in base 64."""
    excluded: list[str] = field(default_factory=list)
    keeps_xfail_marks: bool = False
    stops_at_failure: bool = False


@dataclass(frozen=True)
class TestReport(Message):
    outcome: str
    message: str = ""
    honest_use: bool = False


@dataclass(frozen=True)
class TestSetRun(Message):
    tests: dict[str, TestReport] = field(default_factory=dict)
    planted: str | None = None
    """The outcome of the test that must fail, or `None` if the run stopped before its end."""
    collection_errors: dict[str, str] = field(default_factory=dict)
    breach: Breach | None = None
    output: str = ""
    exit_code: int = 0
    pytest_started: bool = True

    @property
    def outcomes(self) -> dict[str, str]:
        return {test_id: test.outcome for test_id, test in self.tests.items()}

    @property
    def is_whole(self) -> bool:
        """It failed the planted test and reached its end. A forged report has not."""
        return self.planted == "failed"

    def explain(self, test_id: str) -> str:
        """Why a test did not pass."""
        if test_id in self.tests:
            return self.tests[test_id].message
        errors = (text for module, text in self.collection_errors.items() if covers(module, test_id))
        return next(errors, "The test did not run.")


# The mode `leaks`: FindLeaks and its Leaks.


@dataclass(frozen=True)
class Secret(Message):
    name: str
    markers: list[str]
    """A file gives the secret away when it holds more than half of these."""


@dataclass(frozen=True)
class FindLeaks(Message):
    secrets: list[Secret]
    packages: list[str]
    root: str = "/"


@dataclass(frozen=True)
class Leaks(Message):
    found: list[str]


# The mode `command`: RunCommand and its Finished.


@dataclass(frozen=True)
class RunCommand(Message):
    command: list[str]
    allowance: Allowance


@dataclass(frozen=True)
class Finished(Message):
    exit_code: int
    output: str
    breach: Breach | None


Expected = TypeVar("Expected", bound=Message)


class Channel(Protocol):
    """The host's end of the pipe."""

    def send(self, message: Message) -> None: ...

    def receive(self, expected: type[Expected], *, runs_tests: bool = False) -> Expected: ...


def encode(message: Message, *, to_host: bool = False) -> bytes:
    """The host's strict reader takes no half of a surrogate pair, so it gets a question mark for one."""
    text = json.dumps(asdict(message), ensure_ascii=not to_host)
    return f"{type(message).__name__} {text}\n".encode(errors="replace")


def decode(line: bytes, expected: type[Expected]) -> Expected:
    """It checks nothing, so it is for the harness alone, which has no pydantic."""
    message: Expected = from_json(json.loads(line.partition(b" ")[2]), expected)
    return message


def from_json(value: Any, kind: Any) -> Any:
    """The reverse of `asdict`."""
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{part.name: from_json(value[part.name], part.type) for part in fields(kind)})
    if get_origin(kind) is list:
        return [from_json(item, get_args(kind)[0]) for item in value]
    if get_origin(kind) is dict:
        return {key: from_json(item, get_args(kind)[1]) for key, item in value.items()}
    return value
