"""The cases in tm-cases, for pytest. Those that depend on a library's version or on exact escaping are left out."""

import ast
import pathlib

import markdown2
import pytest

CASES = sorted((pathlib.Path(__file__).parent / "tm-cases").glob("*.text"))
UNSUITED = ("knownfailure", "pygments", "wavedrom", "latex", "re.compile", "safe_mode")


def is_suited(case):
    notes = [case.with_suffix(suffix) for suffix in (".tags", ".opts")]
    about = "".join(note.read_text() for note in notes if note.exists())
    random_output = "email" in case.stem or case.stem == "auto_link"
    return case.with_suffix(".html").exists() and not random_output and not any(w in about for w in UNSUITED)


@pytest.mark.parametrize("case", [case for case in CASES if is_suited(case)], ids=lambda case: case.stem)
def test_case(case):
    opts = case.with_suffix(".opts")
    options = ast.literal_eval(opts.read_text().strip()) if opts.exists() else {}
    expected = case.with_suffix(".html").read_text("utf-8")
    assert markdown2.markdown(case.read_text("utf-8"), **options) == expected
