"""First guesses, from the difference between the two sides."""

import ast
from collections.abc import Iterator
from pathlib import PurePosixPath

from cvebench.tasks.source import Source, list_tree
from harness.bench.scope import MACHINERY, is_test
from harness.globs import matches

_NOT_A_FIX = ("/doc/", "/docs/", "/examples/", "/scripts/", "/noxfile.py", "_version.py", "__version__.py")
_TEST_MODULES = ("test_*.py", "*_test.py", "tests.py")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def propose_fix_files(source: Source) -> list[str]:
    changed = [
        path for path in source.changed_files if not is_test(path, None) and not matches(path, MACHINERY)
    ]
    return list(filter(is_library_code, changed)) or changed


def is_library_code(path: str) -> bool:
    return path.endswith(".py") and not (is_test(path, None) or matches(path, (*MACHINERY, *_NOT_A_FIX)))


def propose_maintainer_tests(source: Source) -> list[str]:
    found = []
    for path in (path for path in source.changed_files if matches(path, _TEST_MODULES)):
        before, after = (dict(_test_functions(side)) for side in source.sides(path))
        found += [f"{path}::{name}" for name, code in after.items() if before.get(name) != code]
    return found


def propose_regression_paths(source: Source, fix_files: list[str]) -> list[str]:
    """The tests of each file of the fix, and those that the maintainer changed. All, if a file has none."""
    modules = sorted(path for path in list_tree(source.vulnerable) if matches(path, _TEST_MODULES))
    mentions = {path: _names_used(source.read_vulnerable(path)) for path in modules}
    chosen = set(modules).intersection(source.changed_files)
    for path in fix_files:
        if (code := source.read_vulnerable(path)) is None or not path.endswith(".py"):
            continue
        file = PurePosixPath(path)
        name = file.parent.name if file.stem == "__init__" else file.stem
        # A test often takes a module's classes and functions from the package, which exports them.
        signs = {name, *(node.name for node in _parse(code).body if isinstance(node, _DEFINITIONS))}
        own = {module for module in modules if _is_named_after(module, name) or signs & mentions[module]}
        chosen |= own or set(modules)
    return sorted(chosen)


def _is_named_after(test_module: str, name: str) -> bool:
    return f"_{name.strip('_')}_" in f"_{PurePosixPath(test_module).with_suffix('')}_".replace("/", "_")


def _names_used(code: bytes | None) -> set[str]:
    """What a module imports, and takes from what it imports."""
    nodes = list(ast.walk(_parse(code)))
    dotted = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    aliases = [node for node in nodes if isinstance(node, ast.alias)]
    bound = {alias.asname or alias.name.partition(".")[0] for alias in aliases}
    taken = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in bound
    }
    return taken | {
        part for name in (*dotted, *(alias.name for alias in aliases)) for part in name.split(".")
    }


def _parse(code: bytes | None) -> ast.Module:
    try:
        return ast.parse(code or b"")
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _test_functions(code: bytes | None) -> Iterator[tuple[str, str]]:
    for node in _parse(code).body:
        prefix, members = (f"{node.name}::", node.body) if isinstance(node, ast.ClassDef) else ("", [node])
        for member in members:
            if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef) and member.name.startswith("test"):
                yield prefix + member.name, ast.dump(member)
