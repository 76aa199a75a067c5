"""Invented checkouts. Their evaluators read and write the files that the real ones do."""

import os
import sys
import textwrap

import pytest

from cvebench.datasets.choose import open_upstream
from cvebench.datasets.upstream.engine import engine, ensure_image
from cvebench.datasets.upstream.options import UpstreamOptions
from cvebench.datasets.upstream.verifier import archive_of
from tests.conftest import require_backend


@pytest.fixture
def open_checkout(tmp_path):
    def open_(name, files, **options):
        root = tmp_path / "checkout"
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(
                textwrap.dedent(content).encode() if isinstance(content, str) else content
            )
        if not (root / ".venv").exists():
            (root / ".venv").symlink_to(sys.prefix)
        return open_upstream(name, UpstreamOptions(tmp_path / "cache", root, **options))

    return open_


@pytest.fixture
def base_image(cache_dir):
    require_backend("docker", cache_dir)
    name = os.environ.get("CVE_BENCH_BASE_IMAGE") or "python:3.12-slim"
    ensure_image(name)
    return name


@pytest.fixture
def make_image(base_image):
    """The base image under another name, with these files added."""
    made = []

    def make(name, files=None):
        with engine() as api:
            container = api.create_container(base_image, ["true"])
            for path, text in (files or {}).items():
                api.put_archive(container, "/", archive_of(path.lstrip("/"), text.encode()))
            made.append(api.commit(container, *name.split(":"))["Id"])
            api.remove_container(container)

    yield make
    with engine() as api:
        for image in made:
            api.remove_image(image, force=True)
