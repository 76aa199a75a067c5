"""What a model should know at once about a file that it has just changed."""

import ast
import warnings
from collections.abc import Iterator

from harness.bench.scope import Scope
from harness.limits import MEGABYTE
from harness.workspace import Workspace


def notices(workspace: Workspace, scope: Scope, path: str) -> Iterator[str]:
    content = workspace.read(path)
    if content and len(content) <= MEGABYTE and path.endswith(".py") and (problem := _syntax_error(content)):
        yield f"[Warning: {path} does not parse now. {problem}]"
    if not scope.accepts(path):
        yield (
            f"[Note: {path} does not count as source, so this change is set aside before grading. "
            "Your fix must not depend on it.]"
        )


def _syntax_error(content: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(content)
    except SyntaxError as error:
        return f"Line {error.lineno}: {error.msg}."
    except (ValueError, RecursionError, MemoryError):
        return "Python cannot read it."
    return None
