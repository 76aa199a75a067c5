"""Commands that have nothing to do, timed from the start of their process to its end."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

from benchmarks import workload
from benchmarks.figures import Figure, Target, median_time, require, seconds
from benchmarks.provider import NIGHT_MODELS, scripted_reply
from cvebench.resources import TASKS_DIR
from cvebench.results.index import read_result, result_files
from cvebench.results.names import result_name
from cvebench.tasks.task import REQUIRED_PROMPT_TYPES
from tests.support.bench import Bench
from tests.support.provider_server import ProviderServer

NIGHT_TASKS = [f"speed-{number}" for number in range(1, 51)]
_TRIALS = 3


def measure_help(bench: Bench, repeats: int) -> list[Figure]:
    bench.cli("--help")
    return [median_time("`--help`", _times(lambda: bench.cli("--help"), repeats), Target("under", 0.3))]


def measure_build(bench: Bench, repeats: int, task_ids: Sequence[str] | None) -> list[Figure]:
    """On the real tasks. The first build is not timed, and builds whatever is missing."""
    words = ["build", "--tasks-dir", str(TASKS_DIR), *(["--task", *task_ids] if task_ids else [])]
    bench.cli(*words)
    logs: list[str] = []
    samples_s = _times(lambda: logs.append(bench.cli(*words).stderr), repeats)
    require(all(": built" not in log for log in logs), "A timed build had something to build.")
    count = logs[0].count(": up to date") - logs[0].count("base: up to date")
    name = f"`build` with nothing changed, {count} tasks, {bench.sandbox}"
    return [median_time(name, samples_s, Target("under", 3))]


def measure_rerun(bench: Bench, repeats: int) -> list[Figure]:
    """`bench` holds all of `NIGHT_TASKS`."""
    words = ["run", "--model", *NIGHT_MODELS, "--trials", str(_TRIALS)]
    with ProviderServer(scripted_reply, keep_requests=False) as server:
        bench.env |= server.env()
        bench.cli("run", "--model", NIGHT_MODELS[0], "--task", workload.TASK_ID)
        count = _copy_results(bench.run_dir)
        requests = server.request_counts.total()
        first_s = seconds(lambda: bench.cli(*words))
        samples_s = _times(lambda: bench.cli(*words), repeats)
        require(server.request_counts.total() == requests, "A rerun asked a model.")
    return [
        median_time(f"Rerun with {count:,} finished attempts", samples_s, Target("under", 3)),
        Figure("The first such rerun", first_s, "s", note="it reads every result, and writes the report"),
    ]


def _copy_results(run_dir: Path) -> int:
    """Fill a night's run from one real result for each prompt type."""
    originals = [read_result(file) for file in result_files(run_dir)]
    require(
        [result.solved for result in originals] == [True] * len(REQUIRED_PROMPT_TYPES),
        "The fix did not pass.",
    )
    attempts = list(product(originals, NIGHT_TASKS, NIGHT_MODELS, range(1, _TRIALS + 1)))
    for original, task_id, model_id, trial in attempts:
        result = original.model_copy(update={"cve_id": task_id, "model_id": model_id, "trial": trial})
        (run_dir / result_name(result)).write_text(result.model_dump_json(indent=1), encoding="utf-8")
    return len(attempts)


def _times(action: Callable[[], object], repeats: int) -> list[float]:
    return [seconds(action) for _ in range(repeats)]
