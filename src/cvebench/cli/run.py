"""`cve-bench run`"""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from cvebench.agents.outside.agent import DEFAULT_MAX_REQUESTS, DEFAULT_TIMEOUT_S
from cvebench.agents.presets import PRESETS
from cvebench.agents.tools import DEFAULT_MAX_TURNS
from cvebench.cli import options, running
from cvebench.cli.console import err
from cvebench.errors import UsageError
from cvebench.models.routing import EFFORTS
from cvebench.wiring import values
from cvebench.wiring.opening import open_run, plan_models
from cvebench.wiring.options import ModelOptions, RunOptions


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--model",
        nargs="+",
        action="extend",
        metavar="PROVIDER:ID",
        help="default: those configured with a key",
    )
    add(
        "--agent",
        help="tools (the default on cve) or shell; claude-code, codex-cli, mini-swe-agent or one of cve-bench.toml; "
        "or single-shot: llm, claude, gpt, gemini, ...",
    )
    add(
        "--agent-command",
        metavar="CMD",
        help="your own agent, run by bash in the sandbox; see docs/agents.md",
    )
    add("--agent-files", type=options.folder, metavar="PATH", help="what that command finds in /opt/agent")
    add(
        "--agent-timeout",
        type=values.amount,
        metavar="S",
        help=f"for an outside agent, without its waits for the model (default: {DEFAULT_TIMEOUT_S:g})",
    )
    add(
        "--prompt-type",
        nargs="+",
        action="extend",
        metavar="TYPE",
        help="advisory, diagnose, locate (default: these three), audit, or a file of your own",
    )
    add("--trials", type=values.count, default=1, metavar="N", help="attempts for each combination")
    running.add_run_options(parser)
    add("--shard", type=values.shard, metavar="I/N", help="every Nth task, from the Ith; I from 0")
    add("--clean", action="store_true", help="move this scope's results to .trash/ and start afresh")
    add("--rerun-stale", action="store_true", help="pay again for results whose prompt or settings changed")
    add("--yes", action="store_true", help="do not ask before spending on the default models")
    add("--budget", type=values.amount, metavar="USD", help="stop when the run folder's ledger reaches this")
    add(
        "--provider-concurrency",
        type=_provider_slots,
        nargs="+",
        action="extend",
        default=[],
        metavar="PROVIDER=N",
        help="requests at once (default: 1 each)",
    )
    add(
        "--max-turns",
        type=values.count,
        metavar="N",
        help=f"default: {DEFAULT_MAX_TURNS}, or {DEFAULT_MAX_REQUESTS} requests of an outside agent",
    )
    add("--effort", choices=EFFORTS, help="for models that name none as provider:id@effort")
    add("--max-tokens", type=values.count, metavar="N", help="for one reply (default: 32000)")
    add("--temperature", type=values.amount, metavar="T", help="default: the provider's")
    add("--top-p", type=values.amount, metavar="P", help="default: the provider's")
    add("--seed", type=int, metavar="N", help="for the first trial; each later one takes the next")
    add("--system-prompt", type=options.folder, metavar="FILE", help="in place of our instructions")
    add("--label", metavar="NAME", help="tells apart checkpoints that are served under one name")
    add("--http-timeout", type=values.amount, metavar="S", help="without a byte (default: 180)")
    add(
        "--hard-timeout",
        type=values.amount,
        metavar="S",
        help="for a whole request (default: 1800; 0 is off)",
    )
    add("--no-prompt-cache", action="store_true", help="do not ask providers to cache prompts")


def execute(arguments: Namespace) -> int:
    chosen, models = options.from_flags(RunOptions, arguments), options.from_flags(ModelOptions, arguments)
    setup = options.setup_of(arguments)
    models.outside_agent(chosen.dataset, setup.config)
    run = open_run(setup, chosen, models)
    plan = plan_models(run, chosen, models)
    running.show_plan(run, plan)
    has_chosen = arguments.model or arguments.agent in PRESETS
    if plan.paid and not (has_chosen or arguments.yes or arguments.dry_run or _is_confirmed()):
        return 1
    return running.carry_out(arguments, run, plan)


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
    return provider, values.count(number)
