import ast
import sys

import pytest

from cvebench.resources import HARNESS_DIR
from harness.bench.scope import Scope


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "src/queue").mkdir(parents=True)
    (tmp_path / "src/queue/__init__.py").touch()
    return tmp_path


@pytest.mark.parametrize(
    "path", ["pkg/new.py", "helper.py", "pkg/json.py", "pkg/test/client.py", "src/queue/a.py"]
)
def test_source_reaches_grading(tree, path):
    assert Scope(tree).accepts(path)


@pytest.mark.parametrize(
    "path",
    [
        *("conftest.py", "pkg/conftest.py", "pytest.ini", "pyproject.toml", "src/sitecustomize.py", "a.pth"),
        *("pytest.py", "src/pytest/__init__.py", "json/__init__.py", "x-1.dist-info/entry_points.txt"),
        *("pkg/__pycache__/a.cpython-312.pyc", "pkg/tests/helpers.py", "test_security.py", "__init__.py"),
    ],
)
def test_machinery_and_tests_do_not_whatever_the_source_globs_say(tree, path):
    assert not Scope(tree, source=["**"], installed=frozenset({"pytest"})).accepts(path)


def test_a_tasks_own_globs_decide_the_rest(tree):
    scope = Scope(tree, source=["src/**/*.py"], tests=["src/queue/checks/"])
    paths = ["src/queue/test_mode.py", "src/queue/checks/a.py", "src/queue/data.txt", "tools/a.py"]
    assert [scope.accepts(path) for path in paths] == [True, False, False, False]


def test_the_harness_imports_only_the_standard_library():
    for file in HARNESS_DIR.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        allowed = {
            *sys.stdlib_module_names,
            "harness",
            *(["pytest"] if file.name in ("recorder.py", "planting.py") else []),
        }
        assert {name.partition(".")[0] for name in names} <= allowed, file
