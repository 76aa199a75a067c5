"""Globs, for `meta.json` and for the search tool, which takes a few more forms."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from harness.layout import REPO

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_CLASS = r"\[[!^]?+[^\]/]+\]"
_BRACES = re.compile(r"\{([^{}]*)\}")
_MAX_ALTERNATIVES = 100


@cache
def _compile(glob: str, *, has_classes: bool = False) -> re.Pattern[str]:
    glob = glob.removeprefix("./")
    parts = re.split(rf"(\*\*/|\*\*|\*|\?{f'|{_CLASS}' if has_classes else ''})", glob.strip("/"))
    anywhere = "" if "/" in glob.rstrip("/") else "(?:.*/)?"
    # What the split has captured stands at the odd places.
    body = "".join(_translate(part) if index % 2 else re.escape(part) for index, part in enumerate(parts))
    return re.compile(f"{anywhere}{body}(?:/.*)?")


def _translate(wildcard: str) -> str:
    if wildcard in _WILDCARDS:
        return _WILDCARDS[wildcard]
    negation = "^/" if wildcard[1] in "!^" else ""
    return f"[{negation}{re.escape(wildcard[1 + bool(negation) : -1]).replace(re.escape('-'), '-')}]"


def matches(path: str, globs: Iterable[str]) -> bool:
    """As in `.gitignore`: a glob with no slash matches at any depth, and a folder matches all in it."""
    return any(_compile(glob).fullmatch(path) for glob in globs)


def search_filter(glob: str) -> Callable[[str], bool]:
    """Also `{a,b}`, `[ab]`, lists with commas, `!` to exclude, and paths from /repo. Raises `re.error`."""
    items = [item.strip() for text in _expand(glob) for item in text.split(",") if item.strip()]
    wanted = [_for_search(item) for item in items if not item.startswith("!")]
    unwanted = [_for_search(item[1:]) for item in items if item.startswith("!")]
    return lambda path: (
        (not wanted or any(pattern.fullmatch(path) for pattern in wanted))
        and not any(pattern.fullmatch(path) for pattern in unwanted)
    )


def _for_search(glob: str) -> re.Pattern[str]:
    glob = re.sub(rf"^{REPO}(/|$)", "/", glob)
    return _compile("**" if glob.strip("/") in ("", ".") else glob, has_classes=True)


def _expand(glob: str) -> list[str]:
    globs = [glob]
    while len(globs) <= _MAX_ALTERNATIVES:
        for index, text in enumerate(globs):
            if group := _BRACES.search(text):
                before, after = text[: group.start()], text[group.end() :]
                globs[index : index + 1] = [before + option + after for option in group[1].split(",")]
                break
        else:
            return globs
    raise re.error(f"it has over {_MAX_ALTERNATIVES} alternatives")
