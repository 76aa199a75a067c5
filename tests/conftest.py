import os
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from cvebench.datasets.cve import CveDataset
from cvebench.errors import CveBenchError
from cvebench.sandbox.interface import SandboxLimits
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.tasks.corpus import Corpus
from tests.support import toy
from tests.support.backends import open_backend
from tests.support.bench import Bench
from tests.support.rig import rig  # noqa: F401 - a fixture
from tests.support.runs import Scripted

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@cache
def _checked_backend(name, cache_dir):
    try:
        backend = open_backend(name, cache_dir)
        backend.check()
    except CveBenchError as error:
        return error
    return backend


def require_backend(name, cache_dir):
    backend = _checked_backend(name, cache_dir)
    if isinstance(backend, CveBenchError):
        (pytest.fail if os.environ.get("CVE_BENCH_REQUIRE_SANDBOXES") else pytest.skip)(str(backend))
    return backend


@pytest.fixture(scope="session")
def cache_dir(pytestconfig):
    """Kept between runs. All in it is keyed by content."""
    return pytestconfig.cache.mkdir("cve-bench")


@pytest.fixture(scope="session")
def toy_repo(cache_dir):
    return toy.make_repo(cache_dir / f"toy-{toy.VERSION}")


@pytest.fixture(params=["bubblewrap", "docker", "kubernetes"])
def backend(request, cache_dir):
    """Each back end in turn, for tests where the sandbox matters."""
    return require_backend(request.param, cache_dir)


@pytest.fixture(params=["bubblewrap", "docker"])
def local_backend(request, cache_dir):
    """Those that build, and give a shell."""
    return require_backend(request.param, cache_dir)


@pytest.fixture
def quick_backend(cache_dir):
    """One back end, for tests where it does not."""
    has_bubblewrap = not isinstance(_checked_backend("bubblewrap", cache_dir), CveBenchError)
    return require_backend("bubblewrap" if has_bubblewrap else "docker", cache_dir)


@pytest.fixture
def open_dataset(tmp_path, cache_dir, toy_repo):
    """Writes the toy task, with any changes to it, and opens it on a back end."""

    def open_(backend, *, limits=None, **changes):
        toy.write_task(tmp_path / "tasks", toy_repo, **changes)
        sandboxes = Sandboxes(backend, SandboxLimits(**(limits or {})))
        return CveDataset(Corpus(tmp_path / "tasks", cache_dir), sandboxes)

    return open_


@pytest.fixture
def open_bench(tmp_path, cache_dir, toy_repo):
    def open_(backend):
        bench = Bench(tmp_path, cache_dir, backend.name)
        toy.write_task(bench.tasks_dir, toy_repo)
        bench.configure()
        return bench

    return open_


@pytest.fixture
def bench(open_bench, quick_backend):
    return open_bench(quick_backend)


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    return Scripted(tmp_path / "results", monkeypatch)
