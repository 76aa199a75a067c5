"""What a user publishes: a run folder with its report, charts and manifest, and nothing private."""

import hashlib
import json
import logging
import platform
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from cvebench import __version__
from cvebench.browser import find_browser
from cvebench.errors import CveBenchError, UsageError
from cvebench.report.analysis import Analysis
from cvebench.report.collection import Collection, collect
from cvebench.report.entries import question_of
from cvebench.report.scrub import Scrubber
from cvebench.report.text import NOTICE
from cvebench.report.writer import write_files
from cvebench.results.index import read_result
from cvebench.results.names import result_name
from cvebench.results.records import AgentSettings, Record, Result, ToolUse
from cvebench.results.store import RunFolder

log = logging.getLogger(__name__)


class EntrySettings(Record):
    name: str
    agent: str
    settings: AgentSettings


class Versions(Record):
    results: list[str]
    """Of cve-bench, as it made them."""
    report: str
    python: str


class Manifest(Record):
    schema_version: Literal[1] = 1
    notice: str = NOTICE
    corpus_hash: str
    """Over the content of every task and prompt in the results."""
    versions: Versions
    settings: list[EntrySettings]
    sandboxes: list[str]
    commands: list[str]
    """The latest in each run folder."""
    rebuild: str = "cve-bench report --run-dir . --out rebuilt"
    results: dict[str, str]
    """SHA-256, by file."""


def write_bundle(run_dirs: Sequence[Path], out: Path, secrets: Sequence[str]) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} already exists. Name a new folder for the bundle.")
    source = collect(run_dirs)
    source.require_rows()
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    # Built aside, so that a failure leaves nothing that looks fit to publish.
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as aside:
        draft = Path(aside, out.name)
        _fill(draft, source, secrets)
        draft.replace(out)


def _fill(folder: Path, source: Collection, secrets: Sequence[str]) -> None:
    commands = [command for run in source.folders if (command := RunFolder(run).info().command)]
    scrubber = Scrubber(secrets, source.folders, commands)
    digests, versions = {}, set()
    for row in source.rows:
        result = read_result(Path(row.file))
        result = scrubber.result(_abridged(result) if result.is_control else result)
        # An empty list would say that the candidate was examined.
        unrecorded = {"review_flags"} if row.review_flags is None and row.dataset == "cve" else None
        content = (result.model_dump_json(indent=1, exclude=unrecorded) + "\n").encode()
        digest = hashlib.sha256(content).hexdigest()
        name = result_name(result, portable=True)
        if str(name) in digests:
            # The same attempt under other settings, from another folder.
            name = name.with_stem(f"{name.stem}~{digest[:8]}")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        digests[str(name)] = digest
        versions.add(result.harness_version or "unknown")

    for run in source.folders:
        templates = RunFolder(run).templates()
        RunFolder(folder).keep_templates({name: scrubber.text(text) for name, text in templates.items()})

    # From the copies, so that the published numbers are the ones that a reader can rebuild.
    published = collect([folder])
    published.omissions.damaged = {
        scrubber.host_text(name): scrubber.host_text(why) for name, why in source.omissions.damaged.items()
    }
    analysis = Analysis(published)
    for warning in source.warnings:
        log.warning("%s", warning)
    write_files(analysis, folder)
    questions = json.dumps(sorted({question_of(row) for row in published.rows}, key=str))
    manifest = Manifest(
        corpus_hash=hashlib.sha256(questions.encode()).hexdigest(),
        versions=Versions(results=sorted(versions), report=__version__, python=platform.python_version()),
        settings=[
            EntrySettings(name=e.name, agent=e.agent, settings=e.agent_settings) for e in analysis.pools
        ],
        sandboxes=sorted({row.environment.get("sandbox", "unknown") for row in published.rows}),
        commands=[scrubber.command(command) for command in commands],
        results=dict(sorted(digests.items())),
    )
    (folder / "manifest.json").write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
    _add_charts(analysis, folder / "charts")


def _abridged(control: Result) -> Result:
    """A control's patch and calls quote another project's code, and anyone can run it again for nothing."""
    kept = [test for test in control.tests if test.kind == "security" or test.outcome != "passed"]
    if "unlisted_passed_tests" not in control.metadata:
        control.metadata = control.metadata | {"unlisted_passed_tests": len(control.tests) - len(kept)}
    control.tests = kept
    control.patch = None if control.patch else control.patch
    for turn in control.turns:
        turn.tool_calls_and_results = [ToolUse(name=use.name) for use in turn.tool_calls_and_results]
    return control


def _add_charts(analysis: Analysis, out: Path) -> None:
    try:
        browser = find_browser()
    except CveBenchError as error:
        log.warning("The SVG charts are left out of the bundle. %s", error)
        return
    from cvebench.report.charts.export import write_charts

    write_charts(analysis.boards, out, browser)
