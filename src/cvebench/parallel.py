"""Work on many tasks at once."""

from collections.abc import Callable, Iterator, Sequence
from multiprocessing.pool import ThreadPool

from cvebench.errors import CveBenchError

BUILD_WORKERS = 5


def for_each_task(
    action: Callable[[str], object], task_ids: Sequence[str], workers: int
) -> Iterator[tuple[str, CveBenchError | None]]:
    """Each task as it is done, with its error if it had one. One failure does not stop the others."""

    def attempt(task_id: str) -> tuple[str, CveBenchError | None]:
        try:
            action(task_id)
        except CveBenchError as error:
            return task_id, error
        return task_id, None

    # Its threads, unlike an executor's, do not hold up Ctrl-C.
    with ThreadPool(workers) as pool:
        yield from pool.imap_unordered(attempt, task_ids)
