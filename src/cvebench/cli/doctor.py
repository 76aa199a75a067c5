"""`cve-bench doctor`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cvebench.cli import options
from cvebench.cli.console import out, plain
from cvebench.config import Config, load_config
from cvebench.datasets.catalogue import CVE, find_upstream
from cvebench.datasets.upstream.options import UpstreamOptions
from cvebench.doctor import checks

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--run-dir", type=options.folder, default=Path("results"), metavar="DIR")
    parser.add_argument("--dataset", default=CVE, help="default: cve")
    parser.add_argument("--skip-docker", action="store_true", help="leave out the engine and the sandbox")
    options.add_checkout_option(parser)
    options.add_sandbox_options(parser)
    options.add_cache_option(parser)


def execute(arguments: Namespace) -> int:
    config = load_config()
    findings = (_examine_cve if arguments.dataset == CVE else _examine_upstream)(arguments, config)
    for finding in findings:
        state = plain(f"{finding.state:8}", _STYLES[finding.state])
        out.print(state, plain(f"{finding.name}: {finding.text}"), soft_wrap=True)
    return 1 if any(finding.state == "failed" for finding in findings) else 0


def _examine_cve(arguments: Namespace, config: Config) -> list[checks.Finding]:
    def check_sandbox() -> str:
        return checks.check_sandbox(options.setup_of(arguments).open_sandboxes())

    return [
        *([] if arguments.skip_docker else [checks.examine("sandbox", check_sandbox)]),
        checks.examine("disk", lambda: checks.check_disk(arguments.run_dir)),
        checks.examine("cache", lambda: checks.check_cache(arguments.cache_dir)),
        checks.examine("keys", lambda: checks.check_keys(config), required=False),
        checks.examine("browser", checks.check_browser, required=False),
    ]


def _examine_upstream(arguments: Namespace, config: Config) -> list[checks.Finding]:
    from cvebench.doctor.upstream import examine_upstream

    chosen = UpstreamOptions(arguments.cache_dir, arguments.checkout)
    return examine_upstream(
        find_upstream(arguments.dataset), chosen, config, skip_docker=arguments.skip_docker
    )
