"""From a user's options to a run, and to its plan. Nothing is built, spent or removed yet."""

import threading
from functools import partial
from pathlib import Path

from cvebench.agents.choose import AgentFactory
from cvebench.config import Config
from cvebench.datasets.catalogue import CVE
from cvebench.datasets.choose import open_upstream
from cvebench.datasets.cve import CveDataset
from cvebench.datasets.interface import Dataset
from cvebench.datasets.upstream.options import Judge, UpstreamOptions
from cvebench.errors import UsageError
from cvebench.grading.grader import Grader
from cvebench.grading.scan import TOKEN_VARIABLE, open_scanner
from cvebench.models.interface import RequestSettings
from cvebench.models.ledger import Ledger
from cvebench.models.pool import ModelPool
from cvebench.models.routing import find_provider, parse_model
from cvebench.results.store import RunFolder
from cvebench.runner.plan import Plan, Scope, make_plan
from cvebench.runner.run import DEFAULT_CONCURRENCY, Run
from cvebench.sandbox.sandboxes import TestSlots
from cvebench.tasks.own_prompts import name_of, names_a_file, read_prompt
from cvebench.tasks.selection import select_prompt_types, select_tasks
from cvebench.wiring.options import ModelOptions, RunOptions
from cvebench.wiring.setup import Setup


def open_run(setup: Setup, options: RunOptions, models: ModelOptions | None = None) -> Run:
    """Without `models`, the run only grades."""
    config = setup.config
    requests, request_slots = (
        (models.requests(config), models.slots(config)) if models else (RequestSettings(), {})
    )
    folder = RunFolder(options.run_dir or Path("results", options.run_id))
    sandbox = folder.info().sandbox
    ledger = Ledger(folder.ledger_path, models.budget_usd(config) if models else None)
    dataset: Dataset
    if options.dataset == CVE:
        if options.checkout:
            raise UsageError(
                "--checkout is for another benchmark. Pass --dataset too, or --tasks-dir for cve."
            )
        dataset = cve = setup.open_cve_dataset(sandbox)
        sandbox, slots, stop = cve.sandboxes.backend.name, cve.sandboxes.test_slots, cve.sandboxes.stop
        cve.corpus.templates = folder.templates()
    else:
        stop = threading.Event()
        slots = TestSlots(config.sandbox.test_slots, stop)
    pool = ModelPool(config, requests, ledger, request_slots, stop)
    if options.dataset != CVE:
        dataset = open_upstream(options.dataset, _upstream_options(setup, options, pool, slots, stop))
    scanner = open_scanner(options.semgrep_config, config.variable(TOKEN_VARIABLE), slots, stop)
    return Run(
        dataset=dataset,
        grader=Grader(dataset, scanner),
        folder=folder,
        config=config,
        pool=pool,
        ledger=ledger,
        stop=stop,
        test_slots=slots.count,
        concurrency=options.concurrency or config.limits.concurrency or DEFAULT_CONCURRENCY,
        sandbox=sandbox,
    )


def chosen_tasks(run: Run, options: RunOptions) -> list[str]:
    if isinstance(run.dataset, CveDataset):
        return run.dataset.corpus.select(options.task, options.suite, options.limit)
    if options.suite:
        raise UsageError(f"The dataset {run.dataset.name} has no suites. Leave out --suite.")
    return select_tasks(run.dataset.task_ids(), options.task, options.limit)


def plan_models(run: Run, options: RunOptions, models: ModelOptions) -> Plan:
    dataset, config = run.dataset, run.config
    outside = models.outside_agent(dataset.name, config)
    factory = AgentFactory(
        *(dataset, config, run.pool, models.requests(config)),
        max_turns=models.max_turns or config.limits.max_turns,
        timeout_s=models.agent_timeout,
        system_prompt=read_prompt(models.system_prompt) if models.system_prompt else None,
        label=models.label,
    )
    task_ids = chosen_tasks(run, options)
    scope = Scope(
        task_ids=models.own_share(task_ids, config),
        prompt_types=_prompt_types(dataset, models.prompt_type or [], task_ids),
        agents=factory.make(models.agent_name, outside, models.model),
        trials=models.trials,
    )
    for agent in scope.agents:
        reasons = [agent.unsupported(task_id) for task_id in scope.task_ids]
        if reasons and all(reasons):
            raise UsageError(reasons[0])
    return make_plan(
        dataset,
        run.grader,
        scope.attempts(dataset),
        run.folder,
        clean=models.clean,
        rerun_stale=models.rerun_stale,
        regrade=options.no_cache,
    )


def _prompt_types(dataset: Dataset, wanted: list[str], task_ids: list[str]) -> list[str]:
    if not isinstance(dataset, CveDataset):
        return select_prompt_types(dataset.prompt_types, wanted, task_ids, dataset.has_prompt)
    files = {word: Path(word).expanduser() for word in wanted if names_a_file(word)}
    templates = {name_of(file): read_prompt(file) for file in files.values()}
    if len(templates) < len(files):
        raise UsageError("A prompt type takes its file's name, and two of these files share one. Rename one.")
    dataset.corpus.templates |= templates
    names = [name_of(files[word]) if word in files else word for word in wanted]
    hint = ", or a file of your own whose {fields} these tasks have"
    return select_prompt_types(dataset.prompt_types, names, task_ids, dataset.has_prompt, hint)


def _upstream_options(
    setup: Setup, options: RunOptions, pool: ModelPool, slots: TestSlots, stop: threading.Event
) -> UpstreamOptions:
    return UpstreamOptions(
        cache_dir=setup.cache_dir,
        checkout=options.checkout,
        allow_empty=options.allow_empty,
        allow_privileged=options.allow_privileged,
        judges=_judges(options.judge, setup.config, pool),
        slots=slots,
        stop=stop,
    )


def _judges(names: list[str], config: Config, pool: ModelPool) -> list[Judge]:
    if names and len(names) % 2 == 0:
        raise UsageError("Judges vote, so --judge needs an odd number of models.")
    judges = []
    for spec in (parse_model(name, config) for name in names):
        provider = find_provider(spec.provider, config)
        if problem := provider.setup_problem():
            raise UsageError(problem)
        judges.append(Judge(spec.id, partial(pool.judge, spec)))
    return judges
