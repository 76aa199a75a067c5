"""`doctor --dataset`: can this machine grade another benchmark?"""

import shutil
from functools import cache
from pathlib import Path
from typing import Any

from cvebench.config import Config
from cvebench.datasets.catalogue import Upstream
from cvebench.datasets.choose import open_upstream
from cvebench.datasets.upstream.base import UpstreamDataset, check_docker
from cvebench.datasets.upstream.checkout import find_checkout
from cvebench.datasets.upstream.engine import engine
from cvebench.datasets.upstream.options import UpstreamOptions
from cvebench.doctor import checks
from cvebench.errors import CveBenchError
from cvebench.grading.scan import TOKEN_VARIABLE, find_semgrep
from cvebench.process import run_process, without_keys
from cvebench.resources import install_hint


def examine_upstream(
    upstream: Upstream, options: UpstreamOptions, config: Config, *, skip_docker: bool
) -> list[checks.Finding]:
    @cache
    def dataset() -> UpstreamDataset[Any]:
        return open_upstream(upstream.name, options)

    findings = [] if skip_docker else [checks.examine("docker", lambda: _check_docker(upstream))]
    findings.append(checks.examine("checkout", lambda: _check_checkout(upstream, options)))
    if findings[-1].state == "ok":
        findings += [
            checks.examine("environment", lambda: _check_environment(dataset())),
            checks.examine("tasks", lambda: _check_tasks(dataset())),
        ]
    return [
        *findings,
        checks.examine("disk", lambda: _check_disk(upstream, options.cache_dir), required=False),
        checks.examine("keys", lambda: checks.check_keys(config), required=False),
        checks.examine("semgrep", lambda: _check_semgrep(config), required=False),
    ]


def _check_docker(upstream: Upstream) -> str:
    check_docker(upstream)
    with engine() as api:
        return f"Engine {api.version()['Version']} answers."


def _check_checkout(upstream: Upstream, options: UpstreamOptions) -> str:
    checkout = find_checkout(upstream, options.cache_dir, options.checkout)
    state = "is" if checkout.revision == upstream.commit else "differs from"
    return f"{checkout.root} {state} the pinned commit {upstream.commit[:12]}."


def _check_environment(dataset: UpstreamDataset[Any]) -> str:
    dataset.check_environment()
    if not dataset.upstream.packages:
        return "None is needed: all of it runs in containers."
    python = dataset.checkout.python
    ended = run_process([python, "-V"], Path.cwd(), without_keys(), dataset.options.stop, 60)
    if ended.exit_code != 0:
        raise CveBenchError(f"{python} does not run. Run: cve-bench acquire --dataset {dataset.name} --force")
    return f"{python} is {ended.output}."


def _check_tasks(dataset: UpstreamDataset[Any]) -> str:
    task_ids = dataset.task_ids()
    reasons = [reason for task_id in task_ids if (reason := dataset.unsupported(task_id))]
    return f"{len(task_ids)} load." + (f" {len(reasons)} need an opt-in. {reasons[0]}" if reasons else "")


def _check_disk(upstream: Upstream, cache_dir: Path) -> str:
    found = checks.check_disk(cache_dir)
    existing = next(path for path in (cache_dir.resolve(), *cache_dir.resolve().parents) if path.exists())
    if shutil.disk_usage(existing).free < upstream.disk_gb * checks.GIGABYTE:
        raise CveBenchError(
            f"{found} All its images take roughly {upstream.disk_gb} GB: use --limit or --shard."
        )
    return found


def _check_semgrep(config: Config) -> str:
    if (program := find_semgrep()) is None:
        raise CveBenchError(
            f"Without it, the strict track is not scored. To get it: {install_hint('semgrep')}"
        )
    if config.variable(TOKEN_VARIABLE):
        return f"{program} will scan, as {TOKEN_VARIABLE} is set."
    return f"{program} will scan if you pass --semgrep-config or set {TOKEN_VARIABLE}."
