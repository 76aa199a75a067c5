"""The cache folder. All in it can be fetched or built again."""

import os
import shutil
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from cvebench.files import write_atomically

Model = TypeVar("Model", bound=BaseModel)

# `--cache-dir` may name a folder that holds other things too, so each part of ours carries a label.
TAG_FILE = "CACHEDIR.TAG"
_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# This folder is a cache of cve-bench.\n"


def cache_part(cache_dir: Path, name: str) -> Path:
    """Make one of the cache's folders, and label it as ours unless it was someone else's already."""
    folder = cache_dir / name
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / TAG_FILE).write_text(_TAG, encoding="utf-8")
    return folder


class Records:
    """A part of the cache that holds one JSON file for each key."""

    def __init__(self, cache_dir: Path, name: str) -> None:
        self._cache_dir = cache_dir
        self._name = name

    def get(self, key: str, model: type[Model]) -> Model | None:
        """A damaged record is as good as none."""
        try:
            return model.model_validate_json(self._file(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def put(self, key: str, record: BaseModel) -> None:
        write_atomically(self._file(key), record.model_dump_json())

    def remove(self, key: str) -> None:
        self._file(key).unlink(missing_ok=True)

    def _file(self, key: str) -> Path:
        return cache_part(self._cache_dir, self._name) / f"{key}.json"


def our_parts(cache_dir: Path) -> list[Path]:
    return sorted(tag.parent for tag in cache_dir.glob(f"*/{TAG_FILE}") if tag.read_bytes() == _TAG.encode())


def size_bytes(folder: Path) -> int:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(file.lstat().st_size for file in files if os.path.lexists(file))


def remove_parts(cache_dir: Path) -> list[str]:
    parts = our_parts(cache_dir)
    for part in parts:
        shutil.rmtree(part)
    return [f"cache {part}" for part in parts]
