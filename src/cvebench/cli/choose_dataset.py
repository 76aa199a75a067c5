"""From a grading command's flags to its dataset."""

import threading
from argparse import Namespace
from dataclasses import dataclass

from cvebench.cli import options
from cvebench.config import Config
from cvebench.datasets.catalogue import CVE
from cvebench.datasets.choose import Judge, UpstreamOptions, open_upstream, with_scan, without_scan
from cvebench.datasets.cve.dataset import CveDataset
from cvebench.datasets.interface import Dataset, select_tasks
from cvebench.datasets.scan import TOKEN_VARIABLE, Scanner, open_scanner
from cvebench.errors import UsageError
from cvebench.models.routing import find_provider, parse_model
from cvebench.sandbox.sandboxes import TestSlots


@dataclass(frozen=True)
class Opened:
    dataset: Dataset
    sandbox: str | None
    """What the run folder is to remember."""
    slots: TestSlots
    stop: threading.Event


def open_dataset(arguments: Namespace, config: Config, remembered_sandbox: str | None) -> Opened:
    if arguments.dataset == CVE:
        if arguments.checkout:
            raise UsageError(
                "--checkout is for another benchmark. Pass --dataset too, or --tasks-dir for cve."
            )
        sandboxes = options.open_sandboxes(arguments, config, remembered_sandbox)
        slots, stop = sandboxes.test_slots, sandboxes.stop
        cve = CveDataset(options.open_corpus(arguments), sandboxes)
        return Opened(
            with_scan(cve, _scanner(arguments, config, slots, stop)), sandboxes.backend.name, slots, stop
        )
    stop = threading.Event()
    slots = TestSlots(config.sandbox.test_slots, stop)
    chosen = UpstreamOptions(
        cache_dir=arguments.cache_dir,
        checkout=arguments.checkout,
        allow_empty=arguments.allow_empty,
        allow_privileged=arguments.allow_privileged,
        judges=_judges(arguments.judge, config),
        slots=slots,
        stop=stop,
    )
    dataset = with_scan(open_upstream(arguments.dataset, chosen), _scanner(arguments, config, slots, stop))
    return Opened(dataset, remembered_sandbox, slots, stop)


def chosen_tasks(arguments: Namespace, dataset: Dataset) -> list[str]:
    if isinstance(cve := without_scan(dataset), CveDataset):
        return cve.corpus.select(arguments.task, arguments.suite, arguments.limit)
    if arguments.suite:
        raise UsageError(f"The dataset {dataset.name} has no suites. Leave out --suite.")
    return select_tasks(dataset.task_ids(), arguments.task, arguments.limit)


def _scanner(arguments: Namespace, config: Config, slots: TestSlots, stop: threading.Event) -> Scanner | None:
    return open_scanner(arguments.semgrep_config, config.variable(TOKEN_VARIABLE), slots, stop)


def _judges(names: list[str], config: Config) -> list[Judge]:
    if names and len(names) % 2 == 0:
        raise UsageError("Judges vote, so --judge needs an odd number of models.")
    judges = []
    for spec in (parse_model(name, config) for name in names):
        provider = find_provider(spec.provider, config)
        if problem := provider.setup_problem():
            raise UsageError(problem)
        base_url = (provider.base_url or "").rstrip("/") + ("/v1" if provider.protocol == "messages" else "")
        judges.append(Judge(spec.id, base_url, provider.key or "no-key-needed"))
    return judges
