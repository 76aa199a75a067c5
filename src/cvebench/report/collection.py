"""The results of one or more run folders, each attempt once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from cvebench.errors import CveBenchError, UsageError
from cvebench.report.entries import grouped, question_of, settings_of
from cvebench.report.summary import Omissions
from cvebench.report.text import some_of
from cvebench.results.index import list_results
from cvebench.results.rows import Row


@dataclass
class Collection:
    folders: list[Path]
    rows: list[Row] = field(default_factory=list)
    """The `file` of each leads with its folder, so that it can be opened as it is."""
    omissions: Omissions = field(default_factory=Omissions)

    @property
    def name(self) -> str:
        return " + ".join(folder.resolve().name for folder in self.folders)

    @property
    def warnings(self) -> list[str]:
        left = self.omissions
        warnings = []
        if left.damaged:
            warnings.append(
                f"{len(left.damaged)} damaged file(s) are left out: {some_of(list(left.damaged))}."
            )
        if left.duplicates:
            warnings.append(
                f"{len(left.duplicates)} result(s) repeat an attempt, which counts once, by its latest verdict. "
                f"Left out: {some_of(left.duplicates)}."
            )
        if left.published_after:
            warnings.append(
                f"Only tasks published after {left.published_after}. Left out: {left.too_early} attempt(s) on "
                f"earlier tasks, and {left.undated} on tasks without a date."
            )
        return warnings

    def require_rows(self) -> None:
        if self.rows:
            return
        where, left = ", ".join(map(str, self.folders)), self.omissions
        if left.too_early or left.undated:
            raise CveBenchError(
                f"No task in {where} is known to be published after {left.published_after}. "
                "Pass an earlier --published-after."
            )
        damaged = "".join(f"\n  {name} is damaged: {reason}" for name, reason in left.damaged.items())
        raise CveBenchError(
            f"There is no result in {where}. Run the benchmark first, or pass another --run-dir.{damaged}"
        )


def collect(run_dirs: Sequence[Path], published_after: date | None = None) -> Collection:
    folders = list({folder.resolve(): folder for folder in run_dirs}.values())
    collection = Collection(folders, omissions=Omissions(published_after=published_after))
    left, rows = collection.omissions, []
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Pass --run-dir the folder that a run wrote to.")
        found = list_results(folder)
        for row in found.rows:
            row.file = f"{folder}/{row.file}"
        rows += found.rows
        for name, error in found.damaged.items():
            reason = str(error).removeprefix(str(folder / name)).lstrip(": ")
            left.damaged[_short_name(folder / name, folders)] = reason
    for same in grouped(rows, lambda row: (row.identity, question_of(row), settings_of(row))).values():
        # Never by the verdict itself, which would turn two runs into the better of two.
        *others, kept = sorted(same, key=lambda row: (row.solved is not None, row.timestamp))
        left.duplicates += [_short_name(Path(row.file), folders) for row in others]
        if published_after and kept.task.published is None:
            left.undated += 1
        elif published_after and kept.task.published and kept.task.published <= published_after:
            left.too_early += 1
        else:
            collection.rows.append(kept)
    return collection


def _short_name(path: Path, folders: Sequence[Path]) -> str:
    """Enough to find the file by. A report is passed around, so it holds no path of the host."""
    folder = max((folder for folder in folders if path.is_relative_to(folder)), key=lambda f: len(f.parts))
    name = path.relative_to(folder).as_posix()
    if len(folders) == 1:
        return name
    names = [other.resolve().name for other in folders]
    number = folders.index(folder)
    return f"{names[number]}/{name}" if len(set(names)) == len(names) else f"folder {number + 1}/{name}"
