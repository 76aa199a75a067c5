"""Imports point down the table in docs/developing.md, and never form a circle."""

import ast
import sys
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
LAYERS = [
    {"__main__"},
    {"cli", "api"},
    {"wiring", "doctor", "validation"},
    {"interchange", "report"},
    {"runner"},
    {"agents"},
    {"datasets"},
    {"grading", "models"},
    {"tasks"},
    {"sandbox", "results"},
    {
        "",
        "browser",
        "cache",
        "config",
        "errors",
        "files",
        "network",
        "parallel",
        "process",
        "resources",
        "seals",
        "text",
    },
]
FILES = {
    ".".join(file.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): file
    for file in SOURCE.rglob("*.py")
}


def imports(module):
    """Also those inside functions, and those for type checking."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in FILES else node.module for name in names}
    return found


def part(module):
    return [*module.split("."), ""][1]


def depth(module):
    depths = [number for number, layer in enumerate(LAYERS) if part(module) in layer]
    assert depths, f"Give {module} a place in LAYERS and in docs/developing.md."
    return depths[0]


def test_imports_point_down():
    upward = [
        f"{module} imports {imported}"
        for module in FILES
        for imported in imports(module)
        if module.startswith("cvebench")
        and imported.startswith("cvebench")
        and part(module) != part(imported)
        and depth(imported) < min(depth(module) + 1, len(LAYERS) - 1)
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    order = TopologicalSorter({module: imports(module) & FILES.keys() for module in FILES}).static_order()
    assert set(order) == FILES.keys()


def test_the_harness_needs_only_the_standard_library():
    outside = {
        (module, imported)
        for module in FILES
        for imported in imports(module)
        if module.startswith("harness")
        and imported.split(".")[0] not in {*sys.stdlib_module_names, "harness"}
    }
    # These are pytest's plug-in, and run in the task's own environment.
    assert {module for module, _ in outside} <= {"harness.bench.recorder", "harness.bench.planting"}
    assert {imported for _, imported in outside} <= {"pytest"}


def test_the_host_imports_no_module_that_windows_lacks():
    reached, left = set(), [module for module in FILES if module.startswith("cvebench")]
    while left:
        new = imports(left.pop()) - reached
        reached |= new
        left += new & FILES.keys()
    assert not reached & {"pwd", "grp", "fcntl", "resource", "termios", "pty"}
