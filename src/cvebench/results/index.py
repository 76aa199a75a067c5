"""The rows of a run folder. They are cached, so that a rerun need not read every transcript."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cvebench.errors import UsageError
from cvebench.files import Model, decode, explain, fingerprint, write_atomically
from cvebench.results.records import Result
from cvebench.results.rows import Row, row_of

RUN_FILE = "run.json"
_INDEX_FORMAT = fingerprint(list(Row.model_fields))


class DamagedResult(UsageError):
    pass


class UnreadableResult(DamagedResult):
    """Perhaps whole, but from a later version or closed to us. It must never be redone as if it were damaged."""


class _IndexLine(BaseModel):
    stamp: tuple[int, int]
    row: Row


@dataclass
class Listing:
    rows: list[Row] = field(default_factory=list)
    damaged: dict[str, DamagedResult] = field(default_factory=dict)
    """By file name."""


def read_result(path: Path) -> Result:
    return read_record(path, Result)


def read_record(path: Path, kind: type[Model]) -> Model:
    """Decoded as a user's file is, since results also come from other harnesses and from editors."""
    try:
        return kind.model_validate_json(decode(path.read_bytes()))
    except ValidationError as error:
        is_newer = any(problem["loc"] == ("schema_version",) for problem in error.errors())
        raise (UnreadableResult if is_newer else DamagedResult)(f"{path}: {explain(error)[:300]}") from error
    except UnicodeError as error:
        raise DamagedResult(f"{path} is not text.") from error


def result_files(folder: Path) -> Iterator[Path]:
    """A subfolder such as `baseline`, or one made by `--run-id`, is another run."""
    yield from sorted(folder.glob("[!.]*__*.json"))
    for subfolder in sorted(folder.glob("[!.]*__*/")):
        if not (subfolder / RUN_FILE).exists():
            yield from sorted(subfolder.glob("[!.]*__*.json"))


def list_results(folder: Path) -> Listing:
    index = folder / ".index" / f"{_INDEX_FORMAT}.jsonl"
    known = {entry.row.file: entry for entry in _read_index(index)}
    found, entries, is_outdated = Listing(), [], False
    for path in result_files(folder):
        name = path.relative_to(folder).as_posix()
        try:
            status = path.stat()
            entry = known.pop(name, None)
            if entry is None or entry.stamp != (status.st_ctime_ns, status.st_size):
                entry = _IndexLine(
                    stamp=(status.st_ctime_ns, status.st_size), row=row_of(read_result(path), name)
                )
                is_outdated = True
            entries.append(entry)
        except DamagedResult as error:
            found.damaged[name] = error
        except FileNotFoundError:
            continue
        except OSError as error:
            found.damaged[name] = UnreadableResult(
                f"{path} cannot be read: {error.strerror}. Fix that and run again."
            )
    found.rows = [entry.row for entry in entries]
    # Only in a folder that a run has used: one that is published or read-only stays as it is.
    if (is_outdated or known) and index.parent.is_dir():
        with contextlib.suppress(OSError):
            write_atomically(index, "".join(entry.model_dump_json() + "\n" for entry in entries))
    return found


def _read_index(index: Path) -> Iterator[_IndexLine]:
    with contextlib.suppress(OSError, ValidationError), index.open("rb") as lines:
        yield from map(_IndexLine.model_validate_json, lines)
