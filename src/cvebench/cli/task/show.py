"""Show a task's facts, prompts, controls and reference fix."""

import sys
from argparse import ArgumentParser, Namespace

from cvebench.cli import options
from cvebench.cli.console import out, plain
from cvebench.tasks.formats import Control


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--diff", action="store_true", help="print the reference fix alone, for `git apply`")


def execute(arguments: Namespace) -> int:
    corpus = options.setup_of(arguments).corpus
    task = corpus.find(arguments.id)
    patch = corpus.source(task.id).reference_patch()
    if not arguments.diff:
        sections = {f"{task.id} ({task.folder})": task.meta.model_dump_json(indent=2, exclude_defaults=True)}
        sections |= {f"Prompt: {prompt_type}": task.prompt(prompt_type) for prompt_type in task.prompt_types}
        sections["Controls"] = "\n".join(_describe(*control) for control in task.controls.items())
        for title, text in sections.items():
            out.print(plain(f"== {title}", "bold"), plain(text.rstrip() + "\n"), sep="\n", soft_wrap=True)
        out.print(plain(f"== Reference fix: {task.reference_credit}", "bold"), soft_wrap=True)
        if task.reference and task.reference.description:
            out.print(plain(task.reference.description + "\n"), soft_wrap=True)
    if sys.stdout.isatty():
        out.print(plain(patch.replace("\r\n", "\n")), end="", soft_wrap=True)
    else:
        # Byte for byte: a diff with other tabs or line ends no longer applies.
        sys.stdout.flush()
        sys.stdout.buffer.write(patch.encode())
    return 0


def _describe(name: str, control: Control) -> str:
    notes = {"Origin": control.origin, "Proof": control.proof}
    details = "".join(f"\n    {title}: {text}" for title, text in notes.items() if text)
    return f"{name}: {control.description}{details}"
