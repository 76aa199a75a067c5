"""The Kubernetes back end. Images come from Docker, by way of a registry."""

import logging
from datetime import UTC, datetime, timedelta
from functools import cached_property

from cvebench.errors import CveBenchError
from cvebench.sandbox.docker.images import ImageBuilder
from cvebench.sandbox.docker.registry import Registry, check_publishable
from cvebench.sandbox.interface import Image, Network, Pipe, Recipe, SandboxLimits
from cvebench.sandbox.kubernetes import status
from cvebench.sandbox.kubernetes.cluster import Cluster
from cvebench.sandbox.kubernetes.manifest import OWNER_ANNOTATION, ROLE_LABEL, Role, pod_manifest
from cvebench.sandbox.kubernetes.network import prove_closed
from cvebench.sandbox.kubernetes.pipe import PodPipe
from cvebench.sandbox.kubernetes.status import Pod
from cvebench.sandbox.options import BackendOptions
from cvebench.sandbox.owners import has_died
from cvebench.sandbox.published import PublishedImages, image_name
from cvebench.sandbox.session import Session

log = logging.getLogger(__name__)


class KubernetesBackend:
    name = "kubernetes"
    runs_dockerfiles = True
    idles_cheaply = False

    def __init__(self, options: BackendOptions) -> None:
        self._settings = settings = options.kubernetes
        self._stop = options.stop
        self._published = PublishedImages(options.cache_dir, settings.images_file)
        self._registry = Registry(settings.registry, self._published) if settings.registry else None
        self._builder = ImageBuilder(options.cache_dir, options.base_image, options.skip_base)
        self.network: Network = "open" if settings.allow_open_network else "filtered"

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._settings)

    def check(self) -> None:
        self.clean(images=False)
        if self.network == "open":
            log.warning("The sandboxes' network is taken to be open, and the results will say so.")
        else:
            prove_closed(self._open_probe, self._cluster.namespace)

    def answers(self) -> bool:
        return True  # Nobody waits for a cluster: what fails meanwhile is an outage, and is resumed.

    def enforces(self) -> str:
        return "limits on memory, processor, processes, disk and time"

    def build_base(self) -> Image:
        return self._find(None) or self._publish(None)

    def build(self, recipe: Recipe) -> Image:
        return self._find(recipe) or self._publish(recipe)

    def find(self, recipe: Recipe) -> Image | None:
        return self._find(recipe)

    def is_intact(self, image: Image) -> bool:
        return True  # It is pinned by its digest.

    def start(self, image: Image, mode: str, limits: SandboxLimits) -> Pipe:
        return self._start(image, mode, limits, "sandbox")

    def shell(self, image: Image, limits: SandboxLimits) -> int:
        raise CveBenchError("A shell is for this machine. Pass --sandbox docker, which runs the same image.")

    def clean(self, *, images: bool) -> list[str]:
        """Images stay: what a registry keeps is up to its owner."""
        names = [pod["metadata"]["name"] for pod in self._cluster.find(ROLE_LABEL) if _is_abandoned(pod)]
        for name in names:
            self._cluster.delete(name)
        return [f"pod {name}" for name in names]

    def _find(self, recipe: Recipe | None) -> Image | None:
        image = self._published.find(recipe)
        return image if image and (self._registry is None or self._registry.holds(image)) else None

    def _publish(self, recipe: Recipe | None) -> Image:
        check_publishable(recipe)
        if self._registry is None:
            raise CveBenchError(
                f"{self._published.path} lists no image of {image_name(recipe)} that is up to date. "
                "Run `cve-bench build --registry R --push`, or pass --registry here."
            )
        return self._registry.publish(recipe, self._builder.build(recipe) if recipe else self._builder.base())

    def _start(self, image: Image, mode: str, limits: SandboxLimits, role: Role) -> PodPipe:
        manifest = pod_manifest(image, mode, limits, self._settings, role)
        return PodPipe(self._cluster, manifest, self._settings.start_timeout_s, self._stop)

    def _open_probe(self, role: Role) -> tuple[PodPipe, Session]:
        limits = SandboxLimits(memory_mb=256)
        pipe = self._start(self.build_base(), "command", limits, role)
        session = Session(pipe, limits, self._stop)
        try:
            session.await_ready()
        except BaseException:
            pipe.close()
            raise
        return pipe, session


def _is_abandoned(pod: Pod) -> bool:
    """A live run needs its ended pods: their status tells an outage from a candidate's crash."""
    owner = pod["metadata"].get("annotations", {}).get(OWNER_ANNOTATION, "")
    if has_died(owner) and not status.is_running(pod):
        return True
    created = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    return datetime.now(UTC) > created + timedelta(
        seconds=pod["spec"].get("activeDeadlineSeconds", 0), hours=1
    )
