"""Writing the report's files, and knowing when there is no need to."""

import contextlib
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from filelock import FileLock

from cvebench import __version__
from cvebench.files import fingerprint, write_atomically
from cvebench.report.analysis import Analysis
from cvebench.report.collection import collect
from cvebench.report.markdown import render_markdown
from cvebench.results.index import result_files

SUMMARY, MARKDOWN, PAGE = "summary.json", "report.md", "report.html"
TRANSCRIPTS = "report-transcripts"
_STAMP = ".index/report.stamp"


def write_report(
    run_dirs: Sequence[Path], out: Path, published_after: date | None = None, *, allow_empty: bool = False
) -> Analysis:
    is_run_folder = (out / _STAMP).parent.is_dir()
    # Reading happens under the lock too, so that of two runs the last to write has seen the most.
    with FileLock(out / ".index/report.lock") if is_run_folder else contextlib.nullcontext():
        stamp = _stamp(run_dirs, published_after) if is_run_folder else None
        collection = collect(run_dirs, published_after)
        if not allow_empty:
            collection.require_rows()
        analysis = Analysis(collection)
        if stamp:
            (out / _STAMP).unlink(missing_ok=True)
        write_files(analysis, out)
        if stamp:
            write_atomically(out / _STAMP, stamp)
    return analysis


def write_files(analysis: Analysis, out: Path) -> None:
    from cvebench.report.page.render import render_page
    from cvebench.report.page.transcripts import transcripts_in

    write_atomically(out / SUMMARY, analysis.summary().model_dump_json(indent=1) + "\n")
    write_atomically(out / MARKDOWN, render_markdown(analysis))
    with transcripts_in(out / TRANSCRIPTS, analysis.collection.rows) as names:
        write_atomically(out / PAGE, render_page(analysis, TRANSCRIPTS, names))


def is_up_to_date(folder: Path) -> bool:
    """Whether a run folder holds the report of just its own results, as they are now."""
    if not all((folder / name).exists() for name in (_STAMP, SUMMARY, MARKDOWN, PAGE, TRANSCRIPTS)):
        return False
    try:
        return (folder / _STAMP).read_text(encoding="utf-8") == _stamp([folder], None)
    except FileNotFoundError:
        return False


def _stamp(run_dirs: Sequence[Path], published_after: date | None) -> str:
    files = []
    for folder in run_dirs:
        for path in result_files(folder):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                files.append((path.name, status.st_ctime_ns, status.st_size))
    return fingerprint(__version__, str(published_after), files)
