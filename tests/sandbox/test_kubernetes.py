"""What only a cluster can do to a run. The conformance suite has the rest."""

import json
import socket
import subprocess
import sys

import pytest

from cvebench.config import KubernetesTable
from cvebench.errors import CveBenchError, InfraError
from cvebench.sandbox.interface import Image, SandboxLimits
from cvebench.sandbox.sandboxes import Sandboxes
from cvebench.sandbox.session import SandboxEnded
from tests.conftest import require_backend
from tests.support import toy
from tests.support.backends import open_backend
from tests.support.bench import wait_until
from tests.support.provider_server import ProviderServer, Say, by_turn
from tests.support.runs import Meddling

pytest.importorskip("kubernetes")

from kubernetes.client import CoreV1Api
from kubernetes.config import new_client_from_config

from cvebench.sandbox.kubernetes.cluster import Cluster
from cvebench.sandbox.kubernetes.manifest import OWNER_ANNOTATION, pod_manifest


@pytest.fixture
def cluster(cache_dir):
    return require_backend("kubernetes", cache_dir)


@pytest.fixture
def pods(cluster):
    return Cluster(KubernetesTable(context="cve-bench"))


def evict(pipe):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pipe.name}}
    admin = CoreV1Api(new_client_from_config(context="admin"))
    admin.create_namespaced_pod_eviction(pipe.name, "cve-bench", eviction, _preload_content=False)


def test_a_pod_has_no_token_and_names_its_image_by_digest(cluster, pods):
    with Sandboxes(cluster).open(cluster.build_base(), "command") as session:
        spec = pods.get(session._pipe.name)["spec"]
        look = "ls /var/run/secrets; env | grep KUBERNETES; cat /root/termination-log && echo reached"
        assert session.run_command("bash", "-c", f"exec 2>/dev/null; {look}").output == ""
    assert "@sha256:" in spec["containers"][0]["image"]
    assert spec["activeDeadlineSeconds"] > 0
    wait_until(lambda: pods.get(session._pipe.name) is None)


def test_a_network_that_ignores_the_policy_is_refused_or_recorded(cluster, open_bench):
    bench = open_bench(cluster)
    bench.configure(context="cve-bench-open")
    with ProviderServer(by_turn(Say(calls=[toy.FIX_CALL]))) as server:
        bench.env = server.env()
        refused = bench.run("--model", "local:scripted", code=1)
        assert "reached the run's own listener" in " ".join(refused.stderr.split())
        assert bench.results() == {}
        bench.run("--model", "local:scripted", "--allow-open-network")
    result = bench.result()
    assert (result["solved"], result["settings"]["network"], result["environment"]["network"]) == (
        True,
        "open",
        "open",
    )
    assert "open network" in (bench.run_dir / "report.md").read_text()


def test_an_eviction_is_an_outage(cluster):
    with Sandboxes(cluster).open(cluster.build_base(), "command") as session:
        evict(session._pipe)
        with pytest.raises(InfraError, match=r"evicted|deleted") as caught:
            session.run_command("sleep", "600")
    assert type(caught.value) is SandboxEnded


def test_deleting_a_pod_in_mid_attempt_loses_nothing(cluster, pods, scripted, open_dataset):
    pipes = []

    def script(request):
        if request.turn == 1:
            return Say(calls=[toy.FIX_CALL, ("run_pytest", {"args": ["--version"]})])
        if request.turn == 2 and not deleted:
            deleted.append(pipes[0].name)
            pods.delete(pipes[0].name)
            wait_until(lambda: pods.get(pipes[0].name) is None)
        return Say(calls=[("list_files", {"path": "."})]) if request.turn == 2 else Say("Done.")

    deleted = []
    dataset = open_dataset(Meddling(cluster, lambda _, start: pipes.append(start()) or pipes[-1]))
    results = scripted.run(dataset, script, trials=2)
    assert [result.solved for result in results] == [True, True]
    assert (len(deleted), scripted.server.bill["requests"]) == (1, 2 * 3)


def test_a_pod_that_cannot_start_says_why(cluster, cache_dir):
    base = cluster.build_base()
    picky = open_backend("kubernetes", cache_dir, node_selector={"disk": "none"}, start_timeout_s=2)
    with pytest.raises(InfraError, match=r"Unschedulable.*selector"):
        picky.start(base, "command", SandboxLimits())
    missing = Image(base.id.partition("@")[0] + "@sha256:" + "0" * 64)
    with pytest.raises(InfraError, match="cannot pull") as caught:
        open_backend("kubernetes", cache_dir, start_timeout_s=8).start(missing, "command", SandboxLimits())
    assert caught.value.reason == "docker_pull_failed"


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"runtime_class": "unheard-of"}, "unheard-of"),
        ({"namespace": "kube-system"}, "forbidden.*Role"),
        ({"context": "unheard-of"}, "No cluster is set up.*context"),
    ],
)
def test_a_wrong_setting_is_named(cluster, cache_dir, settings, told):
    with pytest.raises(CveBenchError, match=told):
        open_backend("kubernetes", cache_dir, **settings).check()


def test_clean_takes_a_dead_runs_pods_and_leaves_a_live_runs(cluster, pods):
    gone = subprocess.Popen([sys.executable, "-c", ""])
    gone.wait()
    never_placed = KubernetesTable(node_selector={"disk": "none"})
    live, dead = (
        pod_manifest(cluster.build_base(), "command", SandboxLimits(), never_placed) for _ in range(2)
    )
    dead["metadata"]["annotations"][OWNER_ANNOTATION] = f"{socket.gethostname()}:{gone.pid}"
    pods.create(live)
    pods.create(dead)
    cluster.clean(images=False)
    wait_until(lambda: pods.get(dead["metadata"]["name"]) is None)
    assert pods.get(live["metadata"]["name"]) is not None
    pods.delete(live["metadata"]["name"])


def test_pushed_images_run_from_a_machine_without_docker(cluster, open_bench, tmp_path):
    bench, listing = open_bench(cluster), tmp_path / "images.json"
    registry = cluster._registry.address
    (bench.folder / "cve-bench.toml").write_text(
        f'[kubernetes]\ncontext = "cve-bench"\nimages_file = "{listing}"\n'
    )
    assert "--push" in bench.run("--model", "control:reference", code=1).stderr
    bench.cli("build", "--registry", registry, "--push")
    bench.env = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    bench.run("--model", "control:reference")
    published = json.loads(listing.read_text())["images"][toy.TASK_ID]["reference"]
    assert (bench.result()["solved"], bench.result()["environment"]["image"]) == (True, published)
