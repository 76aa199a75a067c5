"""Open a shell in a task's sandbox, on the vulnerable tree. Nothing done there is kept."""

from argparse import ArgumentParser, Namespace

from cvebench.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sandbox_options(parser)


def execute(arguments: Namespace) -> int:
    dataset = options.setup_of(arguments).open_cve_dataset()
    task = dataset.corpus.find(arguments.id)
    dataset.check()
    return dataset.sandboxes.backend.shell(dataset.environment(task.id).image, dataset.sandboxes.limits)
