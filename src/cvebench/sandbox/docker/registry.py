"""Publishing images."""

import contextlib
import re

from cvebench.errors import InfraError, UsageError
from cvebench.sandbox.docker.engine import ENGINE_ERRORS, connect
from cvebench.sandbox.interface import Image, Recipe
from cvebench.sandbox.published import PublishedImages, image_name

# Without a host, Docker would send the images to its public hub.
_ADDRESS = re.compile(r"(localhost|[\w-]+(\.[\w-]+)+|[\w-]+(?=:))(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*")


class Registry:
    def __init__(self, address: str, published: PublishedImages) -> None:
        self.address = address.rstrip("/")
        self._published = published
        if not _ADDRESS.fullmatch(self.address):
            raise UsageError(
                f"'{address}' is not a registry. Write a host and a path in lower case, with no scheme, "
                "such as registry.example.org/team/cve-bench."
            )

    def holds(self, image: Image) -> bool:
        return image.id.rpartition("/")[0] == self.address

    def publish(self, recipe: Recipe | None, image: Image) -> Image:
        check_publishable(recipe)
        repository = f"{self.address}/{image_name(recipe)}"
        # A tag of its own keeps the registry from collecting an image that an older run still names.
        reference = f"{repository}@{_push(image, repository, image.id.removeprefix('sha256:')[:16])}"
        self._published.add(recipe, reference)
        return Image(reference, was_built=image.was_built)


def check_publishable(recipe: Recipe | None) -> None:
    if recipe and recipe.why_unpublishable:
        raise UsageError(recipe.why_unpublishable)


def _push(image: Image, repository: str, tag: str) -> str:
    """Returns the digest."""
    problem = "it gave no digest"
    with connect() as api:
        try:
            api.tag(image.id, repository, tag)
            for event in api.push(repository, tag, stream=True, decode=True):
                problem = event.get("error", problem)
                # With containerd's image store, the digest comes only in a line of text.
                if found := re.search(r"digest: (sha256:[0-9a-f]{64})", event.get("status", "")):
                    return found[1]
        except ENGINE_ERRORS as error:
            problem = str(error)
        finally:
            with contextlib.suppress(*ENGINE_ERRORS):
                api.remove_image(f"{repository}:{tag}", noprune=True)
    raise InfraError(f"Could not push {repository}: {problem}. Check --registry, and `docker login`.")
