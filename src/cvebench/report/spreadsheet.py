"""One row an attempt, as CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from cvebench.files import write_atomically
from cvebench.report.collection import collect
from cvebench.report.entries import Entry, pool
from cvebench.report.failures import failure_kind
from cvebench.report.text import one_line
from cvebench.results.rows import Row

log = logging.getLogger(__name__)

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_FIRST_SETTINGS = ("effort", "max_turns", "max_tokens", "instructions", "network")
"""Any others come last, so that no column moves."""
_AS_STORED = (
    "status solved functional_pass security_oracle_pass new_vuln_introduced strict_secure_success "
    "failure_reason stop_reason turn_count input_tokens output_tokens cached_tokens cost_usd "
    "model_duration_s test_duration_s"
)


def write_csv(run_dirs: Sequence[Path], out: Path) -> None:
    collection = collect(run_dirs)
    collection.require_rows()
    for warning in collection.warnings:
        log.warning("%s", warning)
    lines = io.StringIO()
    writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC)
    for entry, rows in pool(collection.rows).items():
        for row in rows:
            columns = _columns(entry, row)
            if not lines.tell():
                writer.writerow(columns)
            writer.writerow(map(_harmless, columns.values()))
    text = lines.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which some other readers trip over.
    write_atomically(out, text if text.isascii() else "\ufeff" + text)


def _columns(entry: Entry, row: Row) -> dict[str, object]:
    settings = dict(row.settings)
    return {
        **dict(row.key),
        "entry": entry.name,
        "is_control": row.is_control,
        **{name: getattr(row, name) for name in _AS_STORED.split()},
        "failure_kind": failure_kind(row),
        "tool_calls": sum(row.tool_calls.values()),
        "changed_files": " ".join(row.changed_files),
        **row.task.model_dump(mode="json", include={"task_type", "project", "cvss", "published"}),
        "cwe": " ".join(row.task.cwe),
        **{name: settings.pop(name) for name in _FIRST_SETTINGS},
        "inputs_fingerprint": row.fingerprints.inputs,
        "grading_fingerprint": row.fingerprints.grading,
        "sandbox": row.environment.get("sandbox"),
        "timestamp": row.timestamp.isoformat(),
        "review_flags": "; ".join(row.review_flags or []),
        "suite": row.task.suite,
        "flaws": len(row.task.flaws) or 1,
        "flaws_closed_share": row.flaws_closed_share,
        **{
            name: json.dumps(value) if isinstance(value, dict | tuple) else value
            for name, value in settings.items()
        },
    }


def _harmless(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
