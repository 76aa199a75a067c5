"""The back ends, as the tests reach them."""

import os

from cvebench.config import KubernetesTable
from cvebench.errors import CveBenchError
from cvebench.sandbox.choose import choose_backend
from cvebench.sandbox.options import BackendOptions


def cluster_settings():
    """Only the cluster of scripts/test-cluster is ever used, never one that the user happens to have."""
    if not (registry := os.environ.get("CVE_BENCH_TEST_REGISTRY")):
        raise CveBenchError("No test cluster is set up: see scripts/test-cluster.")
    return {"context": "cve-bench", "registry": f"{registry}/cve-bench"}


def open_backend(name, cache_dir, **kubernetes):
    settings = KubernetesTable(**(cluster_settings() | kubernetes if name == "kubernetes" else {}))
    base_image = os.environ.get("CVE_BENCH_BASE_IMAGE")
    return choose_backend(name, BackendOptions(cache_dir, base_image, kubernetes=settings))
