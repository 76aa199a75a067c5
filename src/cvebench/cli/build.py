"""`cve-bench build`"""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace

from cvebench.agents.outside.install import agent_recipe
from cvebench.agents.outside.programs import outside_agents
from cvebench.cli import options
from cvebench.errors import UnsupportedError, UsageError
from cvebench.parallel import BUILD_WORKERS, for_each_task
from cvebench.sandbox.interface import Image, Recipe
from cvebench.sandbox.published import PublishedImages
from cvebench.tasks.recipe import recipe_for
from cvebench.wiring import values
from cvebench.wiring.setup import Setup

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_task_option(parser)
    parser.add_argument("--skip-base", action="store_true", help="use the base image as it is")
    parser.add_argument(
        "--workers",
        type=values.count,
        default=BUILD_WORKERS,
        metavar="N",
        help="builds at once (%(default)s)",
    )
    parser.add_argument("--push", action="store_true", help="publish the images to --registry")
    parser.add_argument(
        "--agent",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="install these outside agents too",
    )
    parser.add_argument(
        "--push-proprietary",
        action="store_true",
        help="also publish an agent that is not free to redistribute",
    )
    options.add_sandbox_options(parser)
    options.add_corpus_options(parser)


def execute(arguments: Namespace) -> int:
    setup = options.setup_of(arguments)
    publish = _publisher(arguments, setup)
    agents = _agent_recipes(arguments, setup)
    dataset = setup.open_cve_dataset()
    task_ids = dataset.corpus.select(arguments.task, arguments.suite)
    dataset.check()
    log.info("base: %s", publish(None, dataset.sandboxes.backend.build_base()))
    for recipe in agents:
        log.info("%s: %s", recipe.name, publish(recipe, dataset.sandboxes.backend.build(recipe)))

    def build(task_id: str) -> None:
        built = dataset.environment(task_id)
        log.info("%s: %s", task_id, publish(recipe_for(built.task, built.source), built.image))

    failed = []
    for task_id, error in for_each_task(build, task_ids, arguments.workers):
        if isinstance(error, UnsupportedError):
            log.warning("%s: unsupported. %s", task_id, error)
        elif error:
            log.error("%s: failed. %s", task_id, error)
            failed.append(task_id)
    if failed:
        log.error("Failed: %s", " ".join(sorted(failed)))
    return 1 if failed else 0


def _agent_recipes(arguments: Namespace, setup: Setup) -> list[Recipe]:
    known, recipes = outside_agents(setup.config), []
    for name in arguments.agent:
        if name not in known:
            raise UsageError(f"Unknown outside agent '{name}'. Use one of: {', '.join(known)}.")
        if recipe := agent_recipe(name, known[name], setup.config):
            if arguments.push and recipe.why_unpublishable and not arguments.push_proprietary:
                raise UsageError(recipe.why_unpublishable)
            recipes.append(replace(recipe, why_unpublishable=None))
    return recipes


def _publisher(arguments: Namespace, setup: Setup) -> Callable[[Recipe | None, Image], str]:
    """What to do with each image once it is built. It returns the image's state, in words."""
    settings = setup.kubernetes
    if not arguments.push:
        if arguments.registry or arguments.sandbox == "kubernetes":
            raise UsageError("Images reach a cluster through a registry. Pass --registry R --push.")
        return lambda _, image: _state(image)
    if not settings.registry:
        raise UsageError("--push needs --registry, such as registry.example.org/team/cve-bench.")
    if arguments.sandbox == "bubblewrap":
        raise UsageError("Only Docker builds images that can be pushed. Leave out --sandbox.")
    from cvebench.sandbox.docker.registry import Registry

    setup.sandbox = "docker"
    registry = Registry(settings.registry, PublishedImages(arguments.cache_dir, settings.images_file))
    return lambda recipe, image: f"{_state(image)}, published as {registry.publish(recipe, image).id}"


def _state(image: Image) -> str:
    return "built" if image.was_built else "up to date"
