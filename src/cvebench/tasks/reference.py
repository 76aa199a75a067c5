"""A task's own reference fix. It is stored as edits, so that it holds none of the project's code."""

from collections.abc import Callable

from cvebench.errors import UsageError
from cvebench.tasks.formats import CreateFile, DeleteFile, Reference
from harness.text import TextFile, split_lines

REFERENCE_FILE = "reference.json"


def edited_files(reference: Reference, read: Callable[[str], bytes | None]) -> dict[str, bytes | None]:
    """What the agent's tools would leave of each file that the edits name; `None` for a deleted one."""
    files: dict[str, bytes | None] = {}
    for call in reference.calls:
        path = call.arguments.path
        old = files[path] if path in files else read(path)
        if (old is None) != isinstance(call, CreateFile):
            raise _unfit(f"{path} {'does not exist' if old is None else 'exists already'}")
        if isinstance(call, CreateFile):
            files[path] = call.arguments.content.encode()
        elif isinstance(call, DeleteFile):
            files[path] = None
        else:
            file, edit = TextFile(old or b""), call.arguments
            if not 0 <= edit.start_line - 1 <= edit.end_line <= len(file.lines()):
                raise _unfit(f"{path} has no lines {edit.start_line} to {edit.end_line}")
            try:
                file.replace(edit.start_line - 1, edit.end_line, split_lines(edit.content))
            except UnicodeError as error:
                raise _unfit(f"{path} is {file.encoding}, which cannot hold the new text") from error
            files[path] = file.to_bytes()
    return files


def _unfit(reason: str) -> UsageError:
    return UsageError(
        f"{REFERENCE_FILE} does not fit the vulnerable tree: {reason}. "
        "Write it again with `cve-bench task reference`."
    )
