"""Which images are in a registry, and under which digests. A machine without Docker needs only this file."""

from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict

from cvebench.cache import cache_part
from cvebench.files import fingerprint, read_model, write_atomically
from cvebench.sandbox import context
from cvebench.sandbox.interface import Image, Recipe

BASE_NAME = "base"


class _PublishedImage(BaseModel):
    model_config = ConfigDict(extra="forbid")

    fingerprint: str
    reference: str


class _Listing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    schema_version: Literal[1] = 1
    images: dict[str, _PublishedImage] = {}


class PublishedImages:
    """A recipe of `None` stands for the base image."""

    def __init__(self, cache_dir: Path, file: str | None = None) -> None:
        self.path = Path(file).expanduser() if file else cache_part(cache_dir, "published") / "images.json"

    def find(self, recipe: Recipe | None) -> Image | None:
        entry = self._read().images.get(image_name(recipe))
        return Image(entry.reference) if entry and entry.fingerprint == _fingerprint(recipe) else None

    def add(self, recipe: Recipe | None, reference: str) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            listing = self._read()
            listing.images[image_name(recipe)] = _PublishedImage(
                fingerprint=_fingerprint(recipe), reference=reference
            )
            write_atomically(self.path, listing.model_dump_json(indent=2) + "\n")

    def _read(self) -> _Listing:
        return read_model(self.path, _Listing) if self.path.exists() else _Listing()


def image_name(recipe: Recipe | None) -> str:
    return recipe.name.lower() if recipe else BASE_NAME


def _fingerprint(recipe: Recipe | None) -> str:
    scripts = context.scripts_fingerprint("base.Dockerfile", "task.Dockerfile", "harness.Dockerfile")
    return fingerprint(recipe and recipe.fingerprint, scripts, context.harness_fingerprint())
