"""All that is checked before a run builds, removes or spends anything."""

import logging
from collections.abc import Callable
from functools import partial
from multiprocessing.pool import ThreadPool

from cvebench.agents.interface import Agent, Installable
from cvebench.datasets.interface import Dataset
from cvebench.errors import CveBenchError
from cvebench.grading.grader import Grader
from cvebench.models.interface import ModelSpec
from cvebench.models.pricing import Prices, price_hint
from cvebench.parallel import BUILD_WORKERS, for_each_task
from cvebench.runner.plan import Plan

log = logging.getLogger(__name__)


def check_set_up(grader: Grader, plan: Plan, prices: Prices, *, has_budget: bool) -> None:
    """Raises one error that lists every problem."""
    agents = {attempt.key.model_id: attempt.agent for attempt in plan.paid if attempt.agent}
    checks: list[Callable[[], str | None]] = [partial(_check_grader, grader)]
    checks += [partial(_check_agent, agent, prices, has_budget) for agent in agents.values()]
    with ThreadPool(len(checks)) as pool:
        problems = [problem for problem in pool.map(lambda check: check(), checks) if problem]
    if problems:
        raise CveBenchError("\n".join(dict.fromkeys(problems)))


def prepare(dataset: Dataset, plan: Plan) -> set[str]:
    """Returns the tasks that are broken, having said why."""
    for agent in dict.fromkeys(attempt.agent for attempt in plan.paid):
        if isinstance(agent, Installable):
            agent.install()
    keys = (attempt.key for attempt in plan.todo)
    wanted = dict.fromkeys(key.cve_id for key in keys if key.identity not in plan.nothing_to_grade)
    task_ids = [task_id for task_id in wanted if not dataset.unsupported(task_id)]
    log.info("Building and checking %d task(s); what is up to date is skipped.", len(task_ids))
    broken: set[str] = set()
    said: set[str] = set()
    for task_id, error in for_each_task(dataset.prepare, task_ids, BUILD_WORKERS):
        if error is None:
            log.info("%s is ready.", task_id)
            continue
        broken.add(task_id)
        log.error("%s is broken. %s", task_id, "As above." if str(error) in said else error)
        said.add(str(error))
    return broken


def _check_grader(grader: Grader) -> str | None:
    try:
        grader.check()
    except CveBenchError as error:
        return str(error)
    return None


def _check_agent(agent: Agent, prices: Prices, has_budget: bool) -> str | None:
    model: ModelSpec | None = agent.paid_model
    if model and has_budget and not prices.knows(model):
        return f"A budget cannot be kept without a price for {model}. Add to cve-bench.toml:\n{price_hint(model)}"
    return agent.probe()
