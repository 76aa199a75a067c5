"""`task find`, `task new --osv` and `task lock`, against an index on loopback."""

import json

import pytest

from tests.support import toy
from tests.support.bench import Bench
from tests.support.package_index import PackageIndex

PYPROJECT = """\
[project]
name = "toy"
dependencies = ["engine", "wintool; sys_platform == 'win32'"]
[project.optional-dependencies]
full = ["client"]
[dependency-groups]
dev = ["toy[full]", "ruff", {include-group = "loops"}]
loops = ["loop"]
"""
VULNERABLE = toy.TREE | {
    "pyproject.toml": PYPROJECT,
    "uv.lock": '[[package]]\nname = "loop"\nversion = "1"\n',
}
FIXED = VULNERABLE | {toy.SOURCE: toy.FIXED, "toy/names.py": "title = str.title\n"}
CHANGES = """\
1.2
===
Faster.

1.1
===
Security
--------
Names stay on the shelf (:cve:`2000-0001`, GHSA-aaaa-bbbb-cccc). \x1b[31m

1.0
===
A security fix of long ago.
"""
RECORD = {
    "id": "GHSA-aaaa-bbbb-cccc",
    "aliases": ["CVE-2000-0001", "PYSEC-2000-1"],
    "published": "2026-08-03T10:00:00.123456789Z",
    "severity": [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"}],
    "affected": [
        {
            "package": {"ecosystem": "PyPI", "name": "Toy"},
            "ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.1"}]}],
        }
    ],
    "references": [{"type": "PACKAGE", "url": "https://example.invalid/toy"}],
    "database_specific": {"cwe_ids": ["CWE-22"], "severity": "HIGH"},
}


@pytest.fixture
def author(tmp_path):
    index = PackageIndex()
    index.add_source("toy", "1.0", "2026-03-01", VULNERABLE)
    index.add_source("toy", "1.1rc1", "2026-07-01", FIXED)
    index.add_source("toy", "1.1", "2026-08-02", FIXED)
    index.add_source("toy", "1.0.1", "2026-08-05", FIXED | {"CHANGES": "# 1.0.1\nSecurity backport.\n"})
    index.add_source("toy", "1.2", "2026-09-01", FIXED | {"CHANGES.rst": CHANGES})
    for name in ("pytest", "pytest-timeout", "setuptools", "engine", "client", "wintool", "ruff", "extra"):
        index.add_wheel(name, "1", "2026-03-01")
        index.add_wheel(name, "2", "2026-03-02")
    index.add_wheel("pytest-json-report", "1.5.0", "2026-01-01", needs=["toy"])
    index.add_wheel("toy", "1.0", "2026-03-01")
    for version in ("1", "2"):
        index.add_wheel("loop", version, "2026-01-01")
    with index.served() as address:
        settings = {"PIP_INDEX_URL": address, "UV_CACHE_DIR": str(tmp_path / "uv")}
        yield Bench(tmp_path, tmp_path / "cache", "bubblewrap", settings)


def save(author, name, encoding="utf-8", **changes):
    (author.folder / name).write_text(json.dumps(RECORD | changes), encoding=encoding)
    return name


def pins(author, task_id):
    lines = (author.tasks_dir / task_id / "requirements.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def test_find_lists_security_releases_and_goes_on_after_an_unknown_package(author):
    done = author.cli("task", "find", "gone", "toy", "--since", "2026-08-02", "--json", code=1)
    assert "no source release of gone" in done.stderr
    fix, backport = json.loads(done.stdout)
    assert (backport["vulnerable"], backport["fixed"]) == ("1.0", "1.0.1")
    assert fix.pop("entry").startswith("1.1\n===\nSecurity\n")
    assert fix == {
        "package": "toy",
        "vulnerable": "1.0",
        "fixed": "1.1",
        "date": "2026-08-02",
        "ids": ["CVE-2000-0001", "GHSA-aaaa-bbbb-cccc"],
        "change": {"files": 2, "added": 5, "removed": 3},
    }
    shown = author.cli("task", "find", "toy", "--since", "2026-08-01").stdout
    assert "== toy 1.0 to 1.1, 2026-08-02, 2 file(s), +5 -3" in shown
    assert "\x1b" not in shown


def test_new_from_a_record_has_its_facts_and_the_pins_of_the_releases_day(author):
    author.cli("task", "new", "--osv", save(author, "record.json", encoding="utf-16"))
    meta = json.loads((author.tasks_dir / "CVE-2000-0001/meta.json").read_text())
    facts = ("ghsa_id", "ids", "cwe", "cvss", "cvss_version", "published")
    assert [meta[key] for key in facts] == [
        RECORD["id"],
        ["PYSEC-2000-1"],
        ["CWE-22"],
        7.5,
        "3.1",
        "2026-08-03",
    ]
    assert [meta["release"][side]["version"] for side in ("vulnerable", "fixed")] == ["1.0", "1.1"]
    assert meta["regression_paths"] == ["tests/test_names.py", "tests/test_paths.py"]
    of_the_day = dict.fromkeys(["client", "engine", "loop", "pytest", "pytest-timeout", "setuptools"], "1")
    assert pins(author, "CVE-2000-0001") == of_the_day | {"pytest-json-report": "1.5.0"}
    assert toy.FIX_MARKER in author.cli("task", "show", "CVE-2000-0001").stdout


def test_several_records_make_one_task(author):
    later = json.loads(json.dumps(RECORD["affected"]).replace('"1.1"', '"1.2"'))
    second = save(author, "b.json", id="GHSA-dddd-eeee-ffff", aliases=None, severity=None, affected=later)
    words = ("--osv", save(author, "a.json"), second, "--vulnerable", "1.0")
    assert "Give the task an id" in author.cli("task", "new", *words, code=2).stderr
    author.cli("task", "new", "toy-sweep", *words)
    (task,) = json.loads(author.cli("task", "list", "--json").stdout)
    assert task["ids"] == [RECORD["id"], *RECORD["aliases"], "GHSA-dddd-eeee-ffff"]
    assert '"version": "1.2"' in (author.tasks_dir / "toy-sweep/meta.json").read_text()


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"withdrawn": "2026-09-01T00:00:00Z"}, "has been withdrawn"),
        ({"affected": [{"package": {"ecosystem": "PyPI", "name": "toy"}}]}, "names no release of toy"),
        ({"affected": [{"package": {"ecosystem": "npm", "name": "toy"}}]}, "names no Python package"),
        ({"severity": [{"type": "CVSS_V3", "score": "high"}]}, "Correct the record's 'severity'"),
        ({"id": None}, "'id'"),
    ],
)
def test_a_record_that_cannot_make_a_task_is_refused(author, changes, problem):
    assert problem in author.cli("task", "new", "--osv", save(author, "r.json", **changes), code=2).stderr
    assert not author.tasks_dir.exists()


def test_lock_keeps_what_was_added_by_hand_and_changes_nothing_when_it_fails(author):
    author.cli("task", "new", "toy-2", "--pypi", "toy", "--fixed", "1.1")
    file = author.tasks_dir / "toy-2/requirements.txt"
    file.write_text(file.read_text() + "extra>=1  # for one test\n")
    author.cli("task", "lock", "toy-2", "--as-of", "2026-03-02")
    assert [pins(author, "toy-2")[name] for name in ("extra", "engine", "loop")] == ["2", "2", "1"]
    before = file.read_text()
    assert "cannot be resolved" in author.cli("task", "lock", "toy-2", "--test-deps", "gone", code=1).stderr
    assert file.read_text() == before
