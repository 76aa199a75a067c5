"""Edit formats that are not unified diffs. Grading a whole file of them would publish a false score of 0."""

import re

from harness.patch.parse import FILE_HEADER

_OTHERS = {
    "the apply_patch format ('*** Begin Patch')": r"\*\*\* (Begin Patch|(Update|Add|Delete) File:)",
    "search and replace blocks ('<<<<<<< SEARCH')": r"(<{5,9}|-{5,9}) ?(SEARCH|ORIGINAL)",
    "context diffs (diff -c)": r"\*{15}\r?\n\*\*\* \d",
    "normal diffs (diff without -u)": r"\d+(,\d+)?[acd]\d+(,\d+)?\r?\n[<>]",
}


def is_unified_diff(text: str) -> bool:
    return bool(FILE_HEADER.search(text))


def other_format(text: str) -> str | None:
    """Its name, if it is a known one."""
    return next(
        (name for name, start in _OTHERS.items() if re.search(rf"^ *{start}", text, re.MULTILINE)), None
    )
