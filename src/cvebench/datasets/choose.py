"""From `--dataset` to a dataset. An adapter is imported only when it is asked for."""

import importlib
from typing import TYPE_CHECKING, Any

from cvebench.datasets.catalogue import find_upstream
from cvebench.datasets.upstream.options import UpstreamOptions

if TYPE_CHECKING:
    from cvebench.datasets.upstream.base import UpstreamDataset


def open_upstream(name: str, options: UpstreamOptions) -> "UpstreamDataset[Any]":
    upstream = find_upstream(name)
    adapter = getattr(importlib.import_module(f"cvebench.datasets.upstream.{name}"), upstream.adapter)
    dataset: UpstreamDataset[Any] = adapter(upstream, options)
    return dataset
