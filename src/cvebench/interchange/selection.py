"""The stored results that an export takes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cvebench.errors import UsageError
from cvebench.results.index import list_results, read_result
from cvebench.results.records import Identity, Result
from cvebench.results.rows import Row
from cvebench.tasks.selection import select_tasks


def stored_results(
    run_dirs: Sequence[Path],
    task_ids: Sequence[str] | None = None,
    prompt_types: Sequence[str] | None = None,
    suites: Sequence[str] | None = None,
) -> Iterator[Result]:
    """All are checked at once, and then read one at a time, since transcripts are large."""
    found: dict[Identity, tuple[Path, Row]] = {}
    for folder in dict.fromkeys(run_dirs):
        for row in whole_rows(folder):
            if row.identity in found:
                raise UsageError(
                    f"{found[row.identity][0]} and {folder / row.file} are the same attempt. "
                    "Take one run folder at a time."
                )
            found[row.identity] = folder / row.file, row
    tasks = set(select_tasks(sorted({row.cve_id for _, row in found.values()}), task_ids))
    paths = [
        path
        for path, row in found.values()
        if row.cve_id in tasks
        and (not prompt_types or row.prompt_type in prompt_types)
        and _is_in(row, suites)
    ]
    if not paths:
        raise UsageError(
            "No result has those tasks and prompt types. Check --task, --suite and --prompt-type."
        )
    return map(read_result, paths)


def _is_in(row: Row, suites: Sequence[str] | None) -> bool:
    """A suite's name alone takes any version."""
    own = row.task.suite
    return not suites or bool(own and {own, own.rpartition("-")[0]} & set(map(str.lower, suites)))


def whole_rows(folder: Path) -> list[Row]:
    stored = list_results(folder)
    if stored.damaged:
        raise UsageError(f"{next(iter(stored.damaged.values()))} Resume that run, or move the file away.")
    if not stored.rows:
        raise UsageError(f"There is no result in {folder}. Name the folder that a run wrote to.")
    return stored.rows
