import ast

import pytest

from cvebench.validation.mutants import mutants_of
from harness.patch.apply import apply_patch

PADDING = "".join(f"line_{number} = {number}\n" for number in range(10))


class OneFile:
    def __init__(self, old, new, path="a.py"):
        self.fix_files = [path]
        self._sides = tuple(side.encode() if isinstance(side, str) else side for side in (old, new))

    def reference_sides(self, _):
        return self._sides

    def mutated(self):
        """Each mutant's file, by its id."""
        return {
            mutant.id: apply_patch(mutant.patch, lambda _: self._sides[0]).files[self.fix_files[0]]
            if mutant.patch
            else self._sides[0]
            for mutant in mutants_of(self)
        }


def shapes(*codes):
    return {ast.dump(ast.parse(code)) for code in codes}


@pytest.mark.parametrize(
    ("added", "weakened"),
    [
        (
            "if a > b or c: raise E('no, ' + d)",
            [f"if {test}: raise E('no, ' + d)" for test in ("False", "True", "a > b", "c", "a >= b or c")],
        ),
        ("LIMIT = 20", ["LIMIT = 20000"]),
        ("BAD = ('..', '/')", ["BAD = ('..',)", "BAD = ('/',)"]),
        ("f(strict=True)", ["pass", "f(strict=False)"]),
        ("a = os.path.realpath(b)", ["a = b", "a = os.path.abspath(b)"]),
        ("é = ü.lower()", ["é = ü"]),
        ("a = b.strip(\n    '/.'\n)", ["a = b", "a = b.strip('/')"]),
        ("self.seen = a", ["pass"]),
        ("log.warning('over %d', 5)", []),
    ],
)
def test_what_is_added_is_weakened_and_nothing_else(added, weakened):
    old = "import os\nif kept < 5: check(kept)\n"
    found = OneFile(old, f"{old}{added}\n").mutated().values()
    assert shapes(*found) == shapes(old, *(old + code for code in weakened))


def test_each_hunk_is_left_out_unless_it_is_a_comment():
    found = OneFile(PADDING * 2, f"a = b\n{PADDING}# why\n{PADDING}c = d\n").mutated()
    assert shapes(*found.values()) == shapes(f"a = b\n{PADDING * 2}", f"{PADDING * 2}c = d\n")


def test_code_that_is_only_indented_is_not_weakened():
    found = OneFile("check(a < 5)\n", "with lock:\n    check(a < 5)\n").mutated()
    assert list(found.values()) == [b"check(a < 5)\n"]


def test_ids_are_distinct_and_outlast_an_edit_elsewhere():
    added = "check(a)\nb = c\ncheck(a)\n"
    ids = set(OneFile(PADDING, PADDING + added).mutated())
    assert len(ids) == 3
    assert ids < set(OneFile(PADDING, f"import re\n{PADDING}{added}").mutated())


def test_a_files_encoding_and_line_ends_are_kept():
    old = b"# coding: latin-1\r\nA = '\xe9'\r\n"
    assert old + b"B = '\xe9' * (20000)\r\n" in OneFile(old, old + b"B = '\xe9' * 20\r\n").mutated().values()


def test_a_file_that_is_not_python_loses_only_hunks():
    assert list(OneFile("a\n", "a\nLIMIT = 20\n", "page.html").mutated().values()) == [b"a\n"]
