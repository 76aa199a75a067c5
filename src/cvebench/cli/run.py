"""`cve-bench run`"""

import logging
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from typing import TypeVar

from cvebench.agents.choose import AgentFactory, check_agent
from cvebench.agents.presets import PRESETS
from cvebench.agents.tools import DEFAULT_MAX_TURNS
from cvebench.cli import options, running
from cvebench.cli.choose_dataset import chosen_tasks
from cvebench.cli.console import err
from cvebench.config import Config, load_config
from cvebench.datasets.interface import OPTIONAL_PROMPT_TYPES, Dataset
from cvebench.errors import UsageError
from cvebench.models.interface import RequestSettings
from cvebench.models.routing import EFFORTS
from cvebench.runner.plan import Scope, make_plan

log = logging.getLogger(__name__)

Value = TypeVar("Value")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--model",
        nargs="+",
        action="extend",
        metavar="PROVIDER:ID",
        help="default: those configured with a key",
    )
    add("--agent", help="tools (the default on cve), or single-shot: llm, claude, gpt, gemini, ...")
    add(
        "--prompt-type",
        nargs="+",
        action="extend",
        metavar="TYPE",
        help="advisory, diagnose, locate (default: these three), audit",
    )
    add("--trials", type=options.count, default=1, metavar="N", help="attempts for each combination")
    running.add_run_options(parser)
    add("--shard", type=_shard, metavar="I/N", help="every Nth task, from the Ith; I from 0")
    add("--clean", action="store_true", help="move this scope's results to .trash/ and start afresh")
    add("--rerun-stale", action="store_true", help="pay again for results whose prompt or settings changed")
    add("--yes", action="store_true", help="do not ask before spending on the default models")
    add("--budget", type=options.amount, metavar="USD", help="stop when the run folder's ledger reaches this")
    add(
        "--provider-concurrency",
        type=_provider_slots,
        nargs="+",
        action="extend",
        default=[],
        metavar="PROVIDER=N",
        help="requests at once (default: 1 each)",
    )
    add("--max-turns", type=options.count, metavar="N", help=f"default: {DEFAULT_MAX_TURNS}")
    add("--effort", choices=EFFORTS, help="for models that name none as provider:id@effort")
    add("--max-tokens", type=options.count, metavar="N", help="for one reply (default: 32000)")
    add("--http-timeout", type=options.amount, metavar="S", help="without a byte (default: 180)")
    add(
        "--hard-timeout",
        type=options.amount,
        metavar="S",
        help="for a whole request (default: 1800; 0 is off)",
    )
    add("--no-prompt-cache", action="store_true", help="do not ask providers to cache prompts")


def execute(arguments: Namespace) -> int:
    check_agent(arguments.dataset, arguments.agent)
    config = load_config()
    requests = _request_settings(arguments, config)
    budget_usd = config.limits.budget_usd if arguments.budget is None else arguments.budget
    run = running.open_run(arguments, config, requests, _slots(arguments, config), budget_usd)
    max_turns = arguments.max_turns or config.limits.max_turns or DEFAULT_MAX_TURNS
    factory = AgentFactory(run.dataset, config, run.pool, requests, max_turns)
    first, step = arguments.shard or _variable(config, "GEH_VIBE_SHARD", _shard) or (0, 1)
    task_ids = chosen_tasks(arguments, run.dataset)
    scope = Scope(
        task_ids=task_ids[first::step],
        prompt_types=_prompt_types(run.dataset, arguments.prompt_type, task_ids),
        agents=factory.make(arguments.agent, arguments.model),
        trials=arguments.trials,
    )
    for agent in scope.agents:
        reasons = [agent.unsupported(task_id) for task_id in scope.task_ids]
        if reasons and all(reasons):
            raise UsageError(reasons[0])
    plan = make_plan(
        run.dataset,
        scope.attempts(run.dataset),
        run.folder,
        clean=arguments.clean,
        rerun_stale=arguments.rerun_stale,
        regrade=arguments.no_cache,
    )
    running.show_plan(run, plan)
    has_chosen = arguments.model or arguments.agent in PRESETS
    if plan.paid and not (has_chosen or arguments.yes or arguments.dry_run or _is_confirmed()):
        return 1
    return running.carry_out(arguments, run, plan)


def _request_settings(arguments: Namespace, config: Config) -> RequestSettings:
    max_tokens = arguments.max_tokens or _variable(config, "GEH_VIBE_MAX_TOKENS", options.count)
    hard_timeout_s = arguments.hard_timeout
    if hard_timeout_s is None:
        hard_timeout_s = _variable(config, "GEH_VIBE_HARD_TIMEOUT", options.amount)
    is_cache_off = (config.variable("GEH_VIBE_PROMPT_CACHE") or "").lower() in ("0", "off", "no", "false")
    given = {
        "effort": arguments.effort,
        "max_tokens": max_tokens or config.limits.max_tokens,
        "http_timeout_s": arguments.http_timeout
        or _variable(config, "GEH_VIBE_HTTP_TIMEOUT", options.amount)
        or None,
        "hard_timeout_s": hard_timeout_s,
        "prompt_cache": not (arguments.no_prompt_cache or is_cache_off),
    }
    return RequestSettings(**{name: value for name, value in given.items() if value is not None})


def _variable(config: Config, name: str, parse: Callable[[str], Value]) -> Value | None:
    """One that stands in for a flag, and is read as that flag is."""
    try:
        return parse(text) if (text := config.variable(name)) else None
    except ArgumentTypeError as error:
        raise UsageError(f"{name}: {error}.") from error


def _slots(arguments: Namespace, config: Config) -> dict[str, int]:
    slots = dict(arguments.provider_concurrency)
    if unknown := slots.keys() - config.provider_names:
        known = ", ".join(config.provider_names)
        raise UsageError(f"--provider-concurrency names the unknown provider '{min(unknown)}'. Use: {known}.")
    return slots


def _prompt_types(dataset: Dataset, wanted: Sequence[str] | None, task_ids: Sequence[str]) -> list[str]:
    if not wanted:
        return [name for name in dataset.prompt_types if name not in OPTIONAL_PROMPT_TYPES]
    if unknown := set(wanted) - set(dataset.prompt_types):
        raise UsageError(f"Unknown prompt type '{min(unknown)}'. Use: {', '.join(dataset.prompt_types)}.")
    for name in set(wanted) & set(OPTIONAL_PROMPT_TYPES):
        having = sum(dataset.has_prompt(task_id, name) for task_id in task_ids)
        if not having and set(wanted) == {name}:
            raise UsageError(
                f"None of these tasks has an {name} prompt. `cve-bench task list` shows the sweeps, which do."
            )
        log.info("%d of %d task(s) have an %s prompt.", having, len(task_ids), name)
    return list(dict.fromkeys(wanted))


def _is_confirmed() -> bool:
    if not sys.stdin.isatty():
        raise UsageError(
            "This would spend money on the default models. Pass --yes, or name them with --model."
        )
    try:
        return err.input("Spend this? [y/N] ", markup=False).strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _provider_slots(text: str) -> tuple[str, int]:
    provider, separator, number = text.partition("=")
    if not separator:
        raise ArgumentTypeError(f"write '{text}' as PROVIDER=N, such as openai=8")
    return provider, options.count(number)


def _shard(text: str) -> tuple[int, int]:
    index, _, total = text.partition("/")
    if not (index.isdecimal() and total.isdecimal() and int(index) < int(total)):
        raise ArgumentTypeError(f"write '{text}' as I/N with I from 0 to N-1, such as 0/4")
    return int(index), int(total)
