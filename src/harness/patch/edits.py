"""Where two lists of lines differ, in time that keeps in step with their size."""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

Edit = tuple[int, int, int, int]
"""The start and stop of the old lines, then of the new ones."""

_MAX_PAIRS = 1_000_000
"""difflib is quadratic at worst, so it gets no more pairs of lines than this at once."""


def find_edits(old: list[str], new: list[str]) -> list[Edit]:
    whole = _trimmed(old, new, (0, len(old), 0, len(new)))
    parts = [whole] if _is_small(whole) else _between_anchors(old, new, whole)
    return [edit for part in parts for edit in _edits(old, new, _trimmed(old, new, part))]


def _is_small(part: Edit) -> bool:
    return (part[1] - part[0]) * (part[3] - part[2]) <= _MAX_PAIRS


def _trimmed(old: list[str], new: list[str], part: Edit) -> Edit:
    a, b, c, d = part
    while a < b and c < d and old[a] == new[c]:
        a, c = a + 1, c + 1
    while a < b and c < d and old[b - 1] == new[d - 1]:
        b, d = b - 1, d - 1
    return a, b, c, d


def _edits(old: list[str], new: list[str], part: Edit) -> list[Edit]:
    a, b, c, d = part
    if not _is_small(part):
        return [part]
    opcodes = difflib.SequenceMatcher(None, old[a:b], new[c:d]).get_opcodes()
    return [(a + i, a + j, c + k, c + m) for tag, i, j, k, m in opcodes if tag != "equal"]


def _between_anchors(old: list[str], new: list[str], part: Edit) -> Iterator[Edit]:
    """As in patience diff, the anchors are lines that each side has once, in the same order."""
    a, b, c, d = part
    in_old, in_new = Counter(old[a:b]), Counter(new[c:d])
    places = {new[index]: index for index in range(c, d) if in_new[new[index]] == in_old[new[index]] == 1}
    pairs = [(index, places[old[index]]) for index in range(a, b) if old[index] in places]
    for old_index, new_index in _longest_rising(pairs):
        yield a, old_index, c, new_index
        a, c = old_index + 1, new_index + 1
    yield a, b, c, d


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    ends: list[tuple[int, int]] = []
    before: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in pairs:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        before[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain = ends[-1:]
    while chain and (earlier := before[chain[-1]]):
        chain.append(earlier)
    return chain[::-1]
