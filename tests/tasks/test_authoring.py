import pytest

from cvebench.tasks.authoring.changelog import changelog_entries
from cvebench.tasks.authoring.project import Project


def tree_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    "files",
    [
        {
            "CHANGELOG.md": "## [2.1.0] - 2026-08-01\n### Python 3.14\nnewer\n## [2.0]\nolder\n## [1.9]\nunknown\n"
        },
        {"docs/changes.rst": "`v2.1 <x/2.0...2.1>`_\n-----\nnewer\n\nVersion 2.0\n-----\nolder\n"},
        {"NEWS": "2.1\t2026-08-01\n * newer than 2.0\n2.0\t2026-01-01\n * older\n2.0rc1\n * unknown\n"},
        {"changes.rst": ".. changelog::\n  :version: 2.1\n  newer\n.. changelog::\n  :version: 2.0\n  older"},
        {
            "docs/releases/v2.1.rst": "New in 2.1\n====\nnewer",
            "docs/releases/v2.0.rst": "New in 2.0\n====\nolder",
        },
        {"PKG-INFO": "Name: toy\n\n# 2.1\nnewer\n# 2.0\nolder\n", "vendor/CHANGES": "# 2.1\nunknown"},
    ],
    ids=["markdown", "rst", "plain", "directive", "file-each", "description"],
)
def test_each_entry_of_a_changelog_goes_to_its_own_release(tmp_path, files):
    entries = changelog_entries(tree_of(tmp_path, files), ["2.0", "2.1"])
    found = {
        version: [word for word in ("newer", "older", "unknown") if word in entries[version]]
        for version in entries
    }
    assert found == {"2.1": ["newer"], "2.0": ["older"]}


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[dependency-groups]\ntests = ["client"]\ndev = ["other"]'},
        {"pyproject.toml": '[tool.uv]\ndev-dependencies = ["client", "mypy", "types-client"]'},
        {"pyproject.toml": '[tool.poetry.group.dev.dependencies]\nclient = "^1"\nSphinx = "*"'},
        {
            "PKG-INFO": "Name: toy\nRequires-Dist: toy[web]; extra == 'test'\nRequires-Dist: client; extra == 'web'"
        },
        {"setup.cfg": "[options.extras_require]\ntesting =\n    client"},
        {"requirements-dev.txt": "-e .\nclient  # for the tests\n"},
        {"tox.ini": "[testenv]\ndeps =\n    client\n    -r more.txt"},
    ],
)
def test_the_needs_of_the_tests_are_found_wherever_they_are_declared(tmp_path, files):
    assert Project(tree_of(tmp_path, files)).test_needs() == ["client"]
