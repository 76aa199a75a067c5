"""Test ids, which are matched by whole parts."""

from pathlib import PurePosixPath


def covers(entry: str, test_id: str) -> bool:
    """A folder, file, class or function takes all that is in it, but `test_a` does not take `test_ab`."""
    if test_id == entry:
        return True
    if "::" not in entry:
        return PurePosixPath(test_id.partition("::")[0]).is_relative_to(entry)
    return "[" not in entry and test_id.startswith((f"{entry}::", f"{entry}["))
