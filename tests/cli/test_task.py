import hashlib
import io
import json
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cvebench.errors import CveBenchError
from cvebench.tasks.corpus import Corpus
from cvebench.tasks.task import CANARY
from cvebench.validation.lint import lint
from tests.support import toy
from tests.support.bench import finish

NEW_TEST = b"\n\ndef test_refused():\n    import pytest\n    pytest.raises(ValueError, locate, '/s', '/x')\n"
FIXED_TREE = toy.TREE | {
    toy.SOURCE: toy.FIXED.encode(),
    "tests/test_paths.py": toy.TREE["tests/test_paths.py"] + NEW_TEST,
}
PYPROJECT = b"""\
[build-system]
requires = ["setuptools", "setuptools-scm"]
[project]
name = "toy"
dynamic = ["version"]
[tool.setuptools]
packages = ["toy"]
[tool.setuptools_scm]
"""


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index on loopback with two releases of the toy. Gives their hashes."""
    folder = tmp_path / "index/toy"
    folder.mkdir(parents=True)
    for version, tree in (("1.0", toy.TREE), ("1.1", FIXED_TREE)):
        with tarfile.open(folder / f"toy-{version}.tar.gz", "w:gz") as archive:
            for path, content in tree.items():
                member = tarfile.TarInfo(f"toy-{version}/{path}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/")
        yield [hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(folder.iterdir())]
        server.shutdown()


def test_new_from_releases_pins_them_and_is_refused_until_written(bench, index, tmp_path):
    bench.cache_dir = tmp_path / "cache"
    words = ("task", "new", "toy-2", "--pypi", "toy", "--vulnerable", "1.0", "--fixed", "1.1")
    bench.cli(*words)
    meta = json.loads((bench.tasks_dir / "toy-2/meta.json").read_text())
    assert [meta["release"][side]["sha256"] for side in ("vulnerable", "fixed")] == index
    assert (meta["fix_files"], meta["maintainer_tests"][1:]) == (
        [toy.SOURCE],
        ["tests/test_paths.py::test_refused"],
    )
    assert "is still to be written" in bench.cli("validate", "--task", "toy-2", code=1).stderr
    assert "exists, and is left as it is" in bench.cli(*words, code=2).stderr


def test_a_wrong_hash_is_refused(index, tmp_path, toy_repo):
    sides = {
        "vulnerable": {"version": "1.0", "sha256": index[1]},
        "fixed": {"version": "1.1", "sha256": index[1]},
    }
    toy.write_task(tmp_path / "tasks", toy_repo, meta={"release": {"package": "toy", **sides}})
    with pytest.raises(CveBenchError, match=f"toy 1.0 has the SHA-256 {index[0]}, not the {index[1]}"):
        Corpus(tmp_path / "tasks", tmp_path / "cache").source(toy.TASK_ID).reference_patch()


def test_from_a_merge_in_a_subfolder_to_a_valid_task(bench, tmp_path):
    repo = tmp_path / "monorepo"
    toy.git(tmp_path, "init", "--initial-branch=main", repo)
    toy.commit(
        repo,
        {f"py/{path}": data for path, data in (toy.TREE | {"pyproject.toml": PYPROJECT}).items()},
        "Start",
    )
    toy.git(repo, "tag", "v1.4.2")
    toy.git(repo, "switch", "--create", "fix")
    for path in (toy.SOURCE, "tests/test_paths.py"):
        toy.commit(repo, {f"py/{path}": FIXED_TREE[path]}, "Part of the fix")
    toy.git(repo, "switch", "main")
    toy.git(repo, "merge", "--no-ff", "fix", "--message", "Merge")
    facts = ("--ghsa", "GHSA-0000-0000-0000", "--cwe", "CWE-22")
    bench.cli("task", "new", "toy-2", "--git", repo, "--fixed-sha", "main", "--subdir", "py", *facts)

    folder = bench.tasks_dir / "toy-2"
    assert "SETUPTOOLS_SCM_PRETEND_VERSION=1.4.2" in (folder / "setup.sh").read_text()
    meta = json.loads((folder / "meta.json").read_text())
    (folder / "meta.json").write_text(json.dumps(meta | {"maintainer_tests": meta["maintainer_tests"][1:]}))
    for name in ("test_security.py", "advisory.md", "diagnose.md", "locate.md"):
        (folder / name).write_text(f"# {CANARY}\n{toy.TASK_FILES[name]}")
    (tmp_path / "fix.diff").write_text(toy.FIX_PATCH)
    bench.cli("task", "control", "toy-2", "same", "--patch", tmp_path / "fix.diff")
    done = bench.cli("validate", "--task", "toy-2", "--repeats", "1")
    assert "does not pin" not in done.stderr
    assert json.loads((folder / "expected.json").read_text())["maintainer"] == [
        "tests/test_paths.py::test_refused"
    ]
    shown = bench.cli("task", "show", "toy-2").stdout
    assert toy.FIX_MARKER in shown
    assert CANARY not in shown


def test_list_filters(bench, toy_repo):
    toy.write_task(bench.tasks_dir, toy_repo, "toy-2", meta={"cwe": ["CWE-79"], "published": "2026-03-01"})
    for words in (("--cwe", "79"), ("--published-after", "2026-01-01")):
        assert [task["id"] for task in json.loads(bench.cli("task", "list", "--json", *words).stdout)] == [
            "toy-2"
        ]


def test_shell_opens_in_the_tree(open_bench, local_backend, tmp_path):
    (tmp_path / "typed").write_text("id -u; python -c 'import toy; print(toy.__file__)'; exit 3\n")
    with (tmp_path / "typed").open() as typed:
        bench = open_bench(local_backend)
        shell = bench.start("task", "shell", "toy-1", "--sandbox", bench.sandbox, stdin=typed)
        assert finish(shell, code=3).stdout == "1000\n/repo/toy/__init__.py\n"


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("diagnose.md", "The bug is in paths.py.", "diagnose.md names toy/paths.py"),
        ("diagnose.md", "Calling locate() goes wrong.", "diagnose.md names `locate`"),
        ("diagnose.md", "This is CVE-2026-1.", "names CVE-2026-1"),
        ("locate.md", "See `toy/paths.py` and `toy/gone.py`.", "toy/gone.py, which is not in"),
        ("locate.md", "See `resolve` in `toy/paths.py`.", "`resolve`, which is in none"),
        ("locate.md", "See `toy/names.py`.", "no file that the fix touches"),
        ("locate.md", "A traversal in `toy/paths.py`.", "tells of the flaw"),
    ],
)
def test_lint_finds_what_a_prompt_must_not_say(tmp_path, toy_repo, cache_dir, name, text, problem):
    toy.write_task(tmp_path, toy_repo, files={name: text})
    corpus = Corpus(tmp_path, cache_dir)
    (found,) = lint(corpus.task(toy.TASK_ID), corpus.source(toy.TASK_ID)).problems
    assert problem in found


def test_missing_standards_warn_for_a_users_task_and_fail_a_shipped_one(
    tmp_path, toy_repo, cache_dir, monkeypatch
):
    folder = toy.write_task(tmp_path, toy_repo, files={"requirements.txt": "a==1 # fine\nb>=2\n"})
    (folder / "setup.sh").chmod(0o644)
    corpus = Corpus(tmp_path, cache_dir)
    own = lint(corpus.task(toy.TASK_ID), corpus.source(toy.TASK_ID))
    assert (len(own.problems), len(own.warnings)) == (1, 1 + 4 + 3)
    assert "chmod +x" in own.problems[0]
    assert "'b>=2'" in own.warnings[0]
    monkeypatch.setattr("cvebench.tasks.task.TASKS_DIR", tmp_path.resolve())
    assert lint(corpus.task(toy.TASK_ID), corpus.source(toy.TASK_ID)).problems == own.problems + own.warnings


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_task_saved_on_windows_is_the_same_task(tmp_path, toy_repo, cache_dir, encoding):
    toy.write_task(tmp_path / "clean", toy_repo)
    for file in toy.write_task(tmp_path / "saved", toy_repo).iterdir():
        file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    clean, saved = (Corpus(tmp_path / name, cache_dir).task(toy.TASK_ID) for name in ("clean", "saved"))
    assert (saved.grading_fingerprint, saved.prompt("locate")) == (
        clean.grading_fingerprint,
        clean.prompt("locate"),
    )


def test_show_survives_a_terminal_that_takes_only_ascii(bench):
    (bench.tasks_dir / "toy-1/advisory.md").write_text("Caf\xe9\n", encoding="utf-8")
    bench.env["PYTHONIOENCODING"] = "ascii"
    assert "Caf\\xe9" in bench.cli("task", "show", "toy-1").stdout
