"""Results as SWE-bench predictions, which `eval` reads back."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from cvebench.errors import CveBenchError
from cvebench.files import write_atomically
from cvebench.interchange.predictions import SweBenchLine
from cvebench.results.names import result_name
from cvebench.results.records import Result

log = logging.getLogger(__name__)


def write_predictions(results: Iterable[Result], out: Path) -> list[Path]:
    """A file for each model, prompt type and trial, because SWE-bench keeps only the last line of an id."""
    files: dict[Path, list[str]] = defaultdict(list)
    left_out = []
    settings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for result in results:
        if result.patch is None and result.failure_reason != "no_submission":
            left_out.append(result.label)
            continue
        line = SweBenchLine(
            instance_id=result.cve_id,
            model_name_or_path=result.model_id,
            model_patch=result.patch,
            prompt_type=result.prompt_type,
            trial=result.trial,
            metadata=result.metadata,
            **(
                {"cost_usd": result.cost_usd, **dict(result.total_tokens)}
                if result.turns or result.tokens
                else {}
            ),
        )
        settings[result.agent, result.model_id].add(result.settings.model_dump_json())
        name = result_name(result.key.model_copy(update={"cve_id": "predictions"}), portable=True)
        files[out / name.with_suffix(".jsonl")].append(
            json.dumps(line.model_dump(mode="json", exclude_unset=True)) + "\n"
        )
    if not files:
        raise CveBenchError("None of these results holds a patch. Export them with --format atif.")
    if left_out:
        log.warning(
            "%d result(s) hold no patch and are left out, such as %s. `eval` will count them as no_submission.",
            *(len(left_out), left_out[0]),
        )
    for _, model in (entry for entry, seen in settings.items() if len(seen) > 1):
        log.warning(
            "%s ran under different settings. This format has no place for them, so `eval` would pool them.",
            model,
        )
    for path, lines in files.items():
        write_atomically(path, "".join(lines))
    return sorted(files)
