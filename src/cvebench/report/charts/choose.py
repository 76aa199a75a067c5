"""Which results to chart when the user names none."""

import logging
from datetime import date
from pathlib import Path

from cvebench.errors import CveBenchError
from cvebench.report.collection import Collection, collect
from cvebench.results.index import list_results

log = logging.getLogger(__name__)


def own_or_baseline(results: Path, baseline: Path, published_after: date | None = None) -> Collection:
    own = list_results(results)
    if any(not row.is_control for row in own.rows):
        return collect([results], published_after)
    holds = "only controls" if own.rows else "no result"
    holds += f" and {len(own.damaged)} damaged file(s)" if own.damaged else ""
    if not list_results(baseline).rows:
        controls = f", or pass --run-dir {results} to chart its controls" if own.rows else ""
        raise CveBenchError(
            f"There is nothing to chart: {results} holds {holds}. Run a model first{controls}."
        )
    log.info("%s holds %s, so these charts are of the published baseline, %s.", results, holds, baseline)
    return collect([baseline], published_after)
