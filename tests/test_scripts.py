"""The scripts, run for real in a copy of the checkout whose CLI only reports how it was called."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = {
    "build.py": "build",
    "validate.py": "validate",
    "benchmark.py": "run",
    "generate_charts.py": "charts",
}
ALWAYS = ["CVE-2024-53861", "CVE-2025-43859", "CVE-2026-24486"]
REPORTING_CLI = "import json, os, sys; print(json.dumps([os.getcwd(), *sys.argv[1:]])); sys.exit(3)"


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "CI_"))}
    return subprocess.run(command, cwd=cwd, env=environment | variables, capture_output=True, text=True)


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "my checkout"
    shutil.copytree(ROOT / "scripts", root / "scripts")
    for name in [*COMMANDS, "pyproject.toml", "poetry.lock"]:
        shutil.copy(ROOT / name, root)
    return root


@pytest.fixture
def installed(checkout):
    environment = checkout / ".venv"
    venv.create(environment, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))
    (packages / "cvebench.py").write_text(REPORTING_CLI)
    (environment / "bin" / "cve-bench").touch()
    return checkout


@pytest.fixture
def bare_path(tmp_path):
    """A folder for PATH with the shell tools that the scripts use, and no Python."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for tool in ["bash", "cat", "cksum", "dirname", "readlink"]:
        (folder / tool).symlink_to(shutil.which(tool))
    return folder


def stamp(checkout, profile):
    content = f"{checkout}\n".encode() + b"".join(
        (checkout / name).read_bytes() for name in ["pyproject.toml", "poetry.lock"]
    )
    (checkout / ".venv/setup").mkdir()
    (checkout / ".venv/setup/stamp").write_bytes(
        f"{profile} ".encode() + subprocess.check_output(["cksum"], input=content).strip()
    )


@pytest.mark.parametrize(("script", "command"), COMMANDS.items())
def test_root_script_runs_its_command_in_the_unactivated_environment(installed, tmp_path, script, command):
    done = run(sys.executable, installed / script, "--task", "a b", cwd=tmp_path)
    assert json.loads(done.stdout) == [str(tmp_path), command, "--task", "a b"]
    assert done.returncode == 3


def test_root_script_says_what_to_run_when_the_environment_is_missing_or_unfinished(installed):
    def attempt():
        return run(sys.executable, "-S", "-E", "benchmark.py", cwd=installed)

    (installed / ".venv/bin/cve-bench").unlink()
    unfinished = attempt()
    shutil.rmtree(installed / ".venv")
    for done in [unfinished, attempt()]:
        assert done.returncode == 1
        [line] = done.stderr.splitlines()
        assert "scripts/cve-bench" in line and "poetry install" in line


@pytest.mark.parametrize("profile", ["run", "dev"])
def test_warm_start_goes_straight_to_the_cli_in_the_users_folder(installed, tmp_path, bare_path, profile):
    stamp(installed, profile)
    (tmp_path / "json.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "link").symlink_to(installed / "scripts/cve-bench")
    done = run(tmp_path / "link", "run", "a b", cwd=tmp_path, PATH=str(bare_path))
    assert (done.returncode, done.stderr) == (3, "")
    assert json.loads(done.stdout) == [str(tmp_path), "run", "a b"]


@pytest.mark.parametrize("change", ["lock file", "folder", "profile"])
def test_a_change_calls_for_a_new_set_up(installed, bare_path, change):
    stamp(installed, "run")
    if change == "lock file":
        (installed / "poetry.lock").write_text("# another")
    if change == "folder":
        installed = installed.rename(installed.with_name("moved"))
    done = run(
        "scripts/test" if change == "profile" else "scripts/cve-bench", cwd=installed, PATH=str(bare_path)
    )
    assert done.returncode == 1
    assert "needs Python 3.11 or later, and found none" in done.stderr


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ('[ "$1" = --version ] && echo Python 3.9.2', "needs Python 3.11 or later, and found Python 3.9.2"),
        ('case "$*" in *ensurepip*) exit 1;; esac', "sudo apt-get install python3-venv"),
    ],
)
def test_an_unfit_python_is_explained(checkout, bare_path, behaviour, message):
    for name, body in {"python3": behaviour, "python3.12": "exit 127"}.items():
        (bare_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (bare_path / name).chmod(0o755)
    done = run("scripts/cve-bench", cwd=checkout, PATH=str(bare_path))
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert message in line


def test_lock_file_names_no_package_source():
    packages = tomllib.loads((ROOT / "poetry.lock").read_text(encoding="utf-8"))["package"]
    assert packages
    assert [package["name"] for package in packages if "source" in package] == []


def git(repository, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    done = run("git", *settings, *arguments, cwd=repository)
    assert done.returncode == 0, done.stderr


def commit_tasks(repository, *tasks):
    for task in tasks:
        (repository / "tasks" / task).mkdir(parents=True)
        (repository / "tasks" / task / "meta.json").write_text(task)
    git(repository, "add", "--all")
    git(repository, "commit", "--message", "Change tasks")


def select(repository, **variables):
    return run(ROOT / "scripts/tasks-to-validate", cwd=repository, **variables)


def test_ci_validates_the_tasks_changed_since_the_base(tmp_path):
    git(tmp_path, "init")
    commit_tasks(tmp_path, "old", "removed")
    assert select(tmp_path).stdout.split() == ALWAYS

    git(tmp_path, "update-ref", "refs/remotes/origin/main", "HEAD")
    commit_tasks(tmp_path, "first", ALWAYS[0])
    shutil.rmtree(tmp_path / "tasks/removed")
    commit_tasks(tmp_path, "second")
    assert select(tmp_path).stdout.split() == [*ALWAYS, "first", "second"]
    assert select(tmp_path, CI_BASE_REF="HEAD").stdout.split() == ALWAYS

    git(tmp_path, "update-ref", "refs/remotes/origin/main", "HEAD")
    assert select(tmp_path).stdout.split() == [*ALWAYS, "second"]

    (tmp_path / "tasks/first/controls").mkdir()
    (tmp_path / "tasks/first/controls/new.json").write_text("{}")
    commit_tasks(tmp_path, "third")
    assert select(tmp_path).stdout.split() == [*ALWAYS, "third", "first"]

    unknown = select(tmp_path, CI_BASE_REF="nowhere")
    assert unknown.returncode == 1
    assert "CI_BASE_REF=nowhere is not a commit" in unknown.stderr


def test_ci_fails_when_a_suite_changes_and_its_version_does_not(tmp_path):
    def check_after(version, content):
        (tmp_path / "tasks/suites/core.json").write_text(f'{{"version": {version}, "tasks": "{content}"}}')
        commit_tasks(tmp_path, f"task-{content}")
        return run(ROOT / "scripts/check-suite-versions", cwd=tmp_path)

    git(tmp_path, "init")
    commit_tasks(tmp_path, "old")
    (tmp_path / "tasks/suites").mkdir()
    assert check_after(9, "a").returncode == 0
    same = check_after(9, "b")
    assert (same.returncode, "task suite core" in same.stderr) == (1, True)
    assert check_after(10, "c").returncode == 0
    assert select(tmp_path).stdout.split() == [*ALWAYS, "task-c"]


def test_ci_names_the_changed_tasks_that_it_leaves_out(tmp_path):
    tasks = [f"task-{number}" for number in range(10)]
    git(tmp_path, "init")
    commit_tasks(tmp_path, "old")
    commit_tasks(tmp_path, *tasks)
    done = select(tmp_path)
    assert done.stdout.split() == [*ALWAYS, *tasks[:2]]
    assert f"validate --task {' '.join(tasks[2:])}" in done.stderr
