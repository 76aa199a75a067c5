"""Reading files as people save them, and writing files so that a crash cannot damage them."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cvebench.errors import UsageError

Model = TypeVar("Model", bound=BaseModel)


def decode(data: bytes) -> str:
    """Decode a user's file: UTF-8 or UTF-16, with or without a byte-order mark. Line ends are kept."""
    return data.decode(json.detect_encoding(data))


def read_text(path: Path) -> str:
    """The text of a file that a user wrote, with `\\n` line ends."""
    try:
        return decode(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise UsageError(f"{path} is neither UTF-8 nor UTF-16. Save it as UTF-8.") from error


def read_model(path: Path, model: type[Model]) -> Model:
    """Load a JSON file that a user wrote."""
    try:
        return model.model_validate(json.loads(read_text(path)))
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply. Flatten it.") from error
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Correct that line."
        ) from error
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}.") from error


def is_nested_beyond(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(is_nested_beyond(part, depth - 1) for part in parts)


def explain(error: ValidationError) -> str:
    """One line that names each wrong key."""
    problems = []
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            problems.append(f"unknown key '{key}' (remove it or correct its spelling)")
        elif problem["type"] == "missing":
            problems.append(f"key '{key}' is missing (add it)")
        else:
            problems.append(f"'{key}': {message}" if key else message)
    return "; ".join(problems)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Afterwards the file is whole, old or new, whatever happens to the process or the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def fingerprint(*parts: Any) -> str:
    """A short, stable hash of JSON-like values and bytes."""
    text = json.dumps(parts, sort_keys=True, default=lambda data: hashlib.sha256(data).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:16]
