"""The part of a repository that fits in one prompt."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cvebench.grading.changes import read_inside
from cvebench.tasks.source import list_tree
from harness.text import TextFile, is_binary

NAMED_CHARS = 500_000
"""For the files that a statement names, and the one that it most resembles."""
RELATED_CHARS = 120_000
"""While there is less than this, files that share rare words with the statement are added."""
LISTING_CHARS = 20_000

_WORD = re.compile(r"[A-Za-z_]\w{3,}")
_PATH = re.compile(r"[\w./+-]*\w")
_SOURCE_SUFFIXES = (".py", ".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp")
_MAX_NAMESAKES = 3


def excerpt(tree: Path, statement: str, show: Sequence[str] | None) -> str:
    if show is not None:
        texts = {path: _text(tree, path) for path in show}
        return "\n\n".join(_quoted(path, text) for path, text in texts.items() if text is not None)
    paths = sorted(list_tree(tree), key=lambda path: (path.count("/"), path))
    shown: dict[str, str] = {}
    related = _related(tree, paths, statement)
    # A statement often names functions alone, and theirs may be the project's one large file.
    for wanted, budget in (
        ([*_named(paths, statement), *related[:1]], NAMED_CHARS),
        (related, RELATED_CHARS),
    ):
        for path in wanted:
            text = _text(tree, path)
            if text is not None and sum(map(len, shown.values())) + len(text) <= budget:
                shown.setdefault(path, text)
    listing = "\n".join(paths)
    if len(listing) > LISTING_CHARS:
        listing = listing[:LISTING_CHARS].rpartition("\n")[0] + f"\n... ({len(paths)} files in all)"
    return "\n\n".join([f"The repository's files:\n{listing}", *(_quoted(*item) for item in shown.items())])


def _named(paths: Sequence[str], statement: str) -> Iterator[str]:
    known = set(paths)
    for mention in dict.fromkeys(_PATH.findall(statement)):
        mention = mention.removeprefix("./")
        if mention in known:
            yield mention
        elif "." in mention:
            as_module = mention.replace(".", "/") + ".py"
            found = [
                path
                for path in paths
                if f"/{path}".endswith((f"/{mention}", f"/{as_module}")) or mention.endswith(f"/{path}")
            ]
            yield from found if len(found) <= _MAX_NAMESAKES else ()


def _related(tree: Path, paths: Sequence[str], statement: str) -> list[str]:
    wanted = set(_WORD.findall(statement))
    shared: Mapping[str, set[str]] = {
        path: wanted.intersection(_WORD.findall(f"{path} {_text(tree, path) or ''}"))
        for path in paths
        if path.endswith(_SOURCE_SUFFIXES)
    }
    spread = Counter(word for words in shared.values() for word in words)

    def score(path: str) -> float:
        return math.fsum(math.log(1 + len(shared) / spread[word]) ** 2 for word in shared[path])

    return sorted((path for path, words in shared.items() if words), key=score, reverse=True)


def _text(tree: Path, path: str) -> str | None:
    data = read_inside(tree, path)
    return None if data is None or is_binary(data) else data.decode(TextFile(data).encoding, errors="replace")


def _quoted(path: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{path}\n{fence}\n{text.removesuffix(chr(10))}\n{fence}"
