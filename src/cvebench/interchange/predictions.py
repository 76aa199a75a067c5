"""A file of predictions, checked whole before any of it is graded."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StringConstraints, ValidationError, field_validator

from cvebench.datasets.interface import Dataset
from cvebench.errors import UsageError
from cvebench.files import explain, is_nested_beyond, read_text
from cvebench.interchange.edit_formats import is_unified_diff, other_format
from cvebench.interchange.json_records import JsonRecord, read_entries
from cvebench.interchange.trajectories import Trajectory
from cvebench.interchange.usage import Usage
from cvebench.results.records import PREDICTIONS_AGENT, AttemptKey, Candidate, CandidateKind, Record
from harness.limits import MEGABYTE, PATCH_BYTES

log = logging.getLogger(__name__)

UNKNOWN_PROMPT = "unknown"
"""The prompt type of a prediction that does not say what its agent was shown."""
_PAYLOADS: dict[CandidateKind, str] = {
    "patch": "patch",
    "full_file": "files",
    "completion": "completion",
    "repo_dir": "worktree",
}
_MAX_PROBLEMS = 20
_MAX_NESTING = 50
_TRAJECTORY_BYTES = 64 * MEGABYTE

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Details(Usage):
    prompt_type: Name | None = None
    trial: Annotated[int, Field(ge=1)] | None = None
    metadata: dict[str, Any] | None = None
    trajectory: Any = None


class _Line(_Details, Record):
    task_id: Name
    model: Name | None = None
    kind: CandidateKind
    patch: str | None = None
    files: dict[str, str] | None = None
    completion: str | None = None
    worktree: Name | None = None
    base_commit: str | None = None


class SweBenchLine(_Details):
    """Agents add keys of their own to this format, and those are passed over."""

    instance_id: Name
    model_name_or_path: Name | None = None
    model_patch: str | None

    @field_validator(*Usage.model_fields, mode="wrap")
    @classmethod
    def _pass_over_other_forms(cls, value: Any, read: Callable[[Any], Any]) -> Any:
        """An agent may have used one of these names in a way of its own."""
        try:
            return read(value)
        except ValidationError:
            return None


@dataclass(frozen=True)
class Prediction:
    key: AttemptKey
    candidate: Candidate
    metadata: dict[str, Any]
    usage: Usage | None = None
    trajectory: Trajectory | None = None


class _Refused(Exception):
    pass


@dataclass
class PredictionFile:
    path: Path
    dataset: Dataset
    default_model: str | None = None
    default_prompt_type: str | None = None

    def read(self) -> list[Prediction]:
        """Raises one error that lists the lines at fault."""
        try:
            self._prompt_type(None)
        except _Refused as error:
            raise UsageError(f"--prompt-type: {error}.") from error
        predictions, problems = [], []
        first_lines: dict[object, int] = {}
        for entry in read_entries(read_text(self.path)):
            try:
                prediction = self._prediction(self._line(entry))
                if first := first_lines.get(prediction.key.identity):
                    raise _Refused(
                        f"a duplicate of line {first}, {prediction.key.label} (remove one, or give each its "
                        "own 'trial' or 'prompt_type')"
                    )
                first_lines[prediction.key.identity] = entry.line
                predictions.append(prediction)
            except _Refused as error:
                problems.append(f"{self.path}, line {entry.line}: {error}.")
            if len(problems) > _MAX_PROBLEMS:
                problems[-1] = "... and more."
                break
        if problems := problems or list(self._unread_formats(predictions)):
            raise UsageError("\n".join([*problems, "Nothing was graded."]))
        if not predictions:
            raise UsageError(f"{self.path} holds no prediction. docs/interchange.md gives the format.")
        return predictions

    def _unread_formats(self, predictions: Sequence[Prediction]) -> Iterator[str]:
        """Among a model's diffs, an answer in another format is its own slip."""
        patches = defaultdict(list)
        for prediction in predictions:
            patches[prediction.key.model_id].append(prediction.candidate.patch or "")
        for model, texts in patches.items():
            if not any(map(is_unified_diff, texts)) and (
                name := next(filter(None, map(other_format, texts)), None)
            ):
                yield (
                    f"{self.path}: the patches of {model} are in {name}, which cve-bench does not read. Apply "
                    "each to a checkout, and give what `git diff` prints."
                )

    def _line(self, entry: JsonRecord) -> _Line:
        if entry.problem or not isinstance(entry.value, dict):
            raise _Refused(entry.problem or "a prediction must be a JSON object")
        fields = entry.value
        if is_nested_beyond(fields, _MAX_NESTING):
            raise _Refused(f"it is nested over {_MAX_NESTING} levels deep (flatten it)")
        is_swe_bench = "task_id" not in fields and not fields.keys().isdisjoint(
            ("instance_id", "model_patch")
        )
        id_key = "instance_id" if is_swe_bench else "task_id"
        if entry.key is not None:
            fields = {id_key: entry.key} | fields
            if str(fields[id_key]).lower() != entry.key.lower():
                raise _Refused(f"it stands under '{entry.key}', but its '{id_key}' is '{fields[id_key]}'")
        try:
            json.dumps(fields, ensure_ascii=False).encode()
            if not is_swe_bench:
                return _Line.model_validate(fields)
            line = _from_swe_bench(SweBenchLine(**fields))
            try:
                line.trajectory = self._trajectory(line.trajectory)
            except _Refused as problem:
                log.warning(
                    "%s, line %d: read without its trajectory, since %s.", self.path, entry.line, problem
                )
                line.trajectory = None
            return line
        except ValidationError as error:
            raise _Refused(explain(error)) from error
        except UnicodeError as error:
            raise _Refused("it has an escape such as \\udce9, which is no character (remove it)") from error

    def _prediction(self, line: _Line) -> Prediction:
        if not (model := line.model or self.default_model):
            raise _Refused("it names no model (add 'model' or 'model_name_or_path', or pass --model NAME)")
        key = AttemptKey(
            dataset=self.dataset.name,
            cve_id=self._task_id(line.task_id),
            agent=PREDICTIONS_AGENT,
            model_id=model,
            prompt_type=self._prompt_type(line.prompt_type),
            trial=line.trial or 1,
        )
        if key.prompt_type != UNKNOWN_PROMPT and not self.dataset.has_prompt(key.cve_id, key.prompt_type):
            raise _Refused(f"{key.cve_id} has no {key.prompt_type} prompt (name another prompt type)")
        usage = Usage(**line.model_dump(include=set(Usage.model_fields)))
        return Prediction(
            key, self._candidate(line), line.metadata or {}, usage, self._trajectory(line.trajectory)
        )

    def _trajectory(self, given: object) -> Trajectory | None:
        if given is None:
            return None
        try:
            if isinstance(given, str):
                return self._trajectory_file(self._path(given, "trajectory", "file", Path.is_file))
            return Trajectory.model_validate(given)
        except ValidationError as error:
            raise _Refused(
                f"its trajectory is not in ATIF (convert it, or leave it out): {explain(error):.300}"
            ) from error

    def _trajectory_file(self, file: Path) -> Trajectory:
        if file.stat().st_size > _TRAJECTORY_BYTES:
            raise _Refused(f"{file} is over the limit of {_TRAJECTORY_BYTES // MEGABYTE} MB (shorten it)")
        try:
            return Trajectory.model_validate_json(read_text(file))
        except UsageError as error:
            raise _Refused(str(error).rstrip(".")) from error

    def _candidate(self, line: _Line) -> Candidate:
        if line.kind not in self.dataset.candidate_kinds:
            kinds = ", ".join(self.dataset.candidate_kinds)
            raise _Refused(
                f"the dataset {self.dataset.name} does not take the kind '{line.kind}' (use {kinds})"
            )
        field = _PAYLOADS[line.kind]
        payload = getattr(line, field)
        has_another = any(getattr(line, other) for other in _PAYLOADS.values())
        if field not in line.model_fields_set or (has_another and not payload):
            raise _Refused(f"the kind '{line.kind}' needs its candidate under the key '{field}'")
        if sum(map(len, payload.values() if isinstance(payload, dict) else [payload or ""])) > PATCH_BYTES:
            raise _Refused(
                f"its candidate is over the limit of {PATCH_BYTES // MEGABYTE} MB (leave out what is not source)"
            )
        if line.kind == "repo_dir" and line.worktree:
            payload = str(self._path(line.worktree, "worktree", "folder", Path.is_dir))
        return Candidate(kind=line.kind, **{field: payload})

    def _path(self, given: str, key: str, kind: str, is_kind: Callable[[Path], bool]) -> Path:
        try:
            places = ((base / Path(given).expanduser()).resolve() for base in (self.path.parent, Path()))
            found = [place for place in dict.fromkeys(places) if is_kind(place)]
        except (OSError, ValueError, RuntimeError):
            found = []
        if len(found) > 1:
            raise _Refused(f"the {key} may be {found[0]} or {found[1]} (give its absolute path)")
        if not found:
            raise _Refused(f"the {key} '{given}' is no {kind}, beside this file or in the current folder")
        return found[0]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """SWE-bench's format has ids without their dataset's name."""
        ids = self.dataset.task_ids()
        short = {task_id.removeprefix(f"{self.dataset.name}/"): task_id for task_id in ids}
        exact = short | {task_id: task_id for task_id in ids}
        return {name.lower(): task_id for name, task_id in exact.items()} | exact

    def _task_id(self, name: str) -> str:
        if task_id := self._spellings.get(name) or self._spellings.get(name.lower()):
            return task_id
        similar = get_close_matches(name.lower(), self._spellings, n=1, cutoff=0.8)
        hint = (
            f"did you mean {self._spellings[similar[0]]}?" if similar else "check --dataset and --tasks-dir"
        )
        raise _Refused(f"unknown task '{name}' in the dataset {self.dataset.name} ({hint})")

    def _prompt_type(self, name: str | None) -> str:
        known: Sequence[str] = self.dataset.prompt_types
        name = name or self.default_prompt_type or UNKNOWN_PROMPT
        for prompt_type in (*known, UNKNOWN_PROMPT):
            if name.lower() == prompt_type.lower():
                return prompt_type
        raise _Refused(f"unknown prompt type '{name}' (use {', '.join(known)}, or leave it out)")


def _from_swe_bench(line: SweBenchLine) -> _Line:
    details = line.model_dump(include=set(_Details.model_fields))
    return _Line(
        task_id=line.instance_id,
        model=line.model_name_or_path,
        kind="patch",
        patch=line.model_patch,
        **details,
    )
