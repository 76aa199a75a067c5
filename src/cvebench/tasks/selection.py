"""From the names that a user typed to tasks and prompt types."""

import logging
from collections.abc import Callable, Sequence
from difflib import get_close_matches

from cvebench.errors import UsageError

log = logging.getLogger(__name__)

OPTIONAL_PROMPT_TYPES = ("audit",)
"""Only some tasks have them, and a run takes them only when asked."""


def select_tasks(known: Sequence[str], wanted: Sequence[str] | None, limit: int | None = None) -> list[str]:
    """Ids match in any letter case. Another benchmark's match without their `dataset/` too."""
    if not wanted:
        return list(known[:limit])
    by_name = {name.lower(): task_id for task_id in known for name in (task_id, task_id.split("/", 1)[-1])}
    dataset, separator, _ = next(iter(known), "").partition("/")
    listing = f"cve-bench datasets --tasks {dataset}" if separator else "cve-bench task list"
    for name in wanted:
        if name.lower() not in by_name:
            similar = [by_name[match] for match in get_close_matches(name.lower(), by_name, n=1)]
            hint = f"Did you mean {similar[0]}? " if similar else ""
            raise UsageError(f"Unknown task '{name}'. {hint}`{listing}` shows them all.")
    return sorted({by_name[name.lower()] for name in wanted})[:limit]


def select_prompt_types(
    known: Sequence[str],
    wanted: Sequence[str] | None,
    task_ids: Sequence[str],
    has_prompt: Callable[[str, str], bool],
    hint: str = "",
) -> list[str]:
    if not wanted:
        return [name for name in known if name not in OPTIONAL_PROMPT_TYPES]
    for name in sorted(set(wanted) - (set(known) - set(OPTIONAL_PROMPT_TYPES))):
        having = sum(has_prompt(task_id, name) for task_id in task_ids)
        if not having and name not in known:
            raise UsageError(f"Unknown prompt type '{name}'. Use: {', '.join(known)}{hint}.")
        if not having and set(wanted) == {name}:
            raise UsageError(
                f"None of these tasks has an {name} prompt. `cve-bench task list` shows the sweeps, which do."
            )
        log.info("%d of %d task(s) have the prompt %s.", having, len(task_ids), name)
    return list(dict.fromkeys(wanted))
