import io
import json
import re
import tarfile
import tomllib

import pytest

from cvebench.errors import UsageError
from cvebench.interchange.harbor.image import dockerfile
from cvebench.interchange.harbor.task import HarborExporter
from cvebench.sandbox.docker.engine import connect
from cvebench.sandbox.interface import SandboxLimits
from cvebench.tasks.task import CveTask
from tests.conftest import require_backend
from tests.support import toy


def test_an_agent_gets_one_prompt_no_network_and_nothing_hidden(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://user:proxy-marker@127.0.0.1:9")
    listed = cli("export", "--format", "harbor", "--tasks-dir", "tasks", "--task", "toy-1").stdout.split()
    assert listed == [f"export/harbor/toy-1__{name}" for name in ("advisory", "diagnose", "locate")]
    folder = tmp_path / listed[1]
    config = tomllib.loads((folder / "task.toml").read_text())
    assert config["environment"]["network_mode"] == "no-network"
    assert (config["verifier"]["environment_mode"], config["artifacts"][0]["source"]) == ("separate", "/repo")
    files = [folder / "instruction.md", *(f for f in folder.glob("environment/**/*") if f.is_file())]
    shown = b"".join(file.read_bytes() for file in files).decode("latin-1")
    assert re.findall(r"[\w-]+-marker", shown) == ["diagnose-marker"]
    assert toy.FIX_MARKER not in shown


def test_only_an_earlier_export_is_replaced(dataset, tmp_path):
    exporter = HarborExporter(dataset.corpus, SandboxLimits())
    for _ in range(2):
        (folder,) = exporter.export(toy.TASK_ID, ["locate"], tmp_path / "out")
    (folder / "tests/plan.json").unlink()
    with pytest.raises(UsageError, match="left as it is"):
        exporter.export(toy.TASK_ID, ["locate"], tmp_path / "out")


def test_a_tasks_own_dockerfile_becomes_a_stage(tmp_path, toy_repo):
    own = {"Dockerfile": "ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nRUN true\n"}
    text = dockerfile(CveTask(toy.write_task(tmp_path, toy_repo, files=own)), "mine:1")
    assert re.findall(r"(?m)^(?:FROM|ARG BASE_IMAGE).*", text) == [
        *("ARG BASE_IMAGE=mine:1", "FROM ${BASE_IMAGE} AS install", "FROM scratch AS tools"),
        *("FROM tools AS system", "FROM system AS setup", "FROM system"),
    ]


NO_FIX = "echo '# checked' >> toy/paths.py"
EARLY_EXIT = "echo 'import os; os._exit(0)' >> toy/paths.py"
FIX_AND_MORE = "/solution/solve.sh; echo 'broken(' > conftest.py; rm tests/test_names.py"


@pytest.mark.parametrize(
    ("work", "reward", "not_passed"), [(FIX_AND_MORE, "1", 0), (NO_FIX, "0", 2), (EARLY_EXIT, "0", 5)]
)
def test_the_exported_verifier_gives_our_verdict(open_dataset, cache_dir, tmp_path, work, reward, not_passed):
    dataset = open_dataset(require_backend("docker", cache_dir))
    exporter = HarborExporter(dataset.corpus, SandboxLimits(), prebuilder=dataset)
    (folder,) = exporter.export(toy.TASK_ID, ["locate"], tmp_path / "out")
    image = tomllib.loads((folder / "task.toml").read_text())["environment"]["docker_image"]
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for name in ("tests", "solution"):
            tar.add(folder / name, name)
    script = (
        f"{work}; mkdir -p /logs/verifier; /tests/test.sh; cd /logs/verifier; cat reward.txt verdict.json"
    )
    with connect() as api:
        container = api.create_container(
            image, ["bash", "-ec", script], host_config=api.create_host_config(network_mode="none")
        )
        try:
            api.put_archive(container, "/", archive.getvalue())
            api.start(container)
            api.wait(container, timeout=300)
            output = api.logs(container).decode()
        finally:
            api.remove_container(container, force=True)
    written, _, details = output.partition("\n")
    assert written == reward, output
    assert len(json.loads(details)["not_passed"]) == not_passed
