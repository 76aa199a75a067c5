"""Prompt types of a user's own: one template for all tasks, or a further file in each task's folder."""

import os
import re
from pathlib import Path

from cvebench.errors import UsageError
from cvebench.files import read_text
from cvebench.tasks.task import PROMPT_TYPES, CveTask

MAX_PROMPT_BYTES = 100_000
_NAME = re.compile(r"[a-z0-9]+([_-][a-z0-9]+)*")
_FIELDS = (*PROMPT_TYPES, "project", "cwe")
_FIELD = re.compile(r"\{(" + "|".join(_FIELDS) + r")\}")
_SUFFIXES = (".md", ".txt")


def read_prompt(file: Path) -> str:
    if os.path.isfile(file) and file.stat().st_size > MAX_PROMPT_BYTES:  # noqa: PTH113 - Path's raises on a long name
        raise UsageError(f"{file} is over the limit of {MAX_PROMPT_BYTES:,} bytes for a prompt. Shorten it.")
    if not (text := read_text(file).strip()):
        raise UsageError(f"{file} is empty. Write the prompt into it.")
    return text + "\n"


def names_a_file(prompt_type: str) -> bool:
    return prompt_type.lower().endswith(_SUFFIXES) or Path(prompt_type).name != prompt_type


def name_of(file: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", file.stem.lower()).strip("-")
    if name in (*PROMPT_TYPES, "unknown", ""):
        raise UsageError(
            f"A prompt type takes its file's name, and that of {file} is not free. Rename the file."
        )
    return name


def own_prompt(task: CveTask, prompt_type: str, template: str | None) -> str | None:
    """`None` if the task lacks the file, or a prompt that the template takes in."""
    if template is None:
        exists = _NAME.fullmatch(prompt_type) and task.optional_text(f"{prompt_type}.md") is not None
        return task.prompt(prompt_type) if exists else None
    values = {name: task.prompt(name).strip() for name in task.prompt_types}
    values |= {"project": task.meta.project, "cwe": ", ".join(task.meta.cwe)}
    if set(_FIELD.findall(template)) - values.keys():
        return None
    return _FIELD.sub(lambda field: values[field[1]], template)
