import pytest

from cvebench.datasets.cve import CveDataset
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.tasks.corpus import Corpus
from tests.support import toy
from tests.support.bench import Bench


@pytest.fixture
def dataset(tmp_path, cache_dir, toy_repo):
    """Two toy tasks, for tests that grade nothing."""
    for task_id in (toy.TASK_ID, "toy-2"):
        toy.write_task(tmp_path / "tasks", toy_repo, task_id)
    return CveDataset(Corpus(tmp_path / "tasks", cache_dir), Sandboxes(backend=None))


@pytest.fixture
def cli(dataset, tmp_path, cache_dir):
    """For commands that need no sandbox."""
    return Bench(tmp_path, cache_dir, "bubblewrap").cli
