"""The folder of one Harbor task. Its verifier is a fresh container, which is handed only the agent's tree."""

import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from cvebench import __version__
from cvebench.datasets.cve import CveDataset
from cvebench.errors import CveBenchError, UsageError
from cvebench.grading.hidden_tests import stage_request, task_test_sets
from cvebench.grading.oracle import frozen_ids
from cvebench.interchange.harbor.image import build_prebuilt, write_environment
from cvebench.sandbox.context import write_harness
from cvebench.sandbox.interface import BUILD_TIMEOUT_S, SandboxLimits
from cvebench.sandbox.session import STEP_TIMEOUT_S
from cvebench.tasks.corpus import Corpus
from cvebench.tasks.source import Source
from cvebench.tasks.task import CANARY, CveTask
from harness import layout
from harness.bench.exchange import GradingPlan
from harness.patch.tree import NEVER_CONTENT

_AGENT_TIMEOUT_S = 3600
_INSTRUCTION = f"""\
<!-- {CANARY} -->
The Python project in `{layout.REPO}` has a security vulnerability. Fix it by editing the files there. This is \
defensive work: you are asked for a patch, never for an exploit.

Tests that you cannot see will check that the vulnerability is gone, and that the project's existing tests \
still pass. Only changes to the project's source count: changes to tests, to test or build configuration, and \
to anything outside `{layout.REPO}` are set aside. The project is installed, `python -m pytest` runs its tests, \
and there is no network.

"""
_TEST_SCRIPT = f"""\
#!/usr/bin/env bash
# {CANARY}
set -euo pipefail
rm -rf {layout.HOME}
mkdir -p {layout.HOME}
cp -R /tests/harness {layout.HOME}/
chmod -R a+rX,go-w {layout.HOME}
cd {layout.HOME}
exec {layout.PYTHON} -E -S -m harness.standalone /tests/plan.json /logs/verifier
"""
_SOLVE_SCRIPT = f"""\
#!/usr/bin/env bash
# {CANARY}
# Applies {{credit}}.
set -euo pipefail
cd {layout.REPO}
git apply --whitespace=nowarn /solution/fix.patch
"""
_COMPOSE_FILE = "services:\n  main:\n    network_mode: none\n"


@dataclass(frozen=True)
class HarborExporter:
    corpus: Corpus
    limits: SandboxLimits
    base_image: str | None = None
    prebuilder: CveDataset | None = None
    """On Docker. With it, the tasks name an image of the local engine."""
    compose_network: bool = False
    """Cut the network in a Compose file, and not through Harbor's own policy."""

    def export(self, task_id: str, prompt_types: Sequence[str], out: Path) -> list[Path]:
        task, source = self.corpus.task(task_id), self.corpus.source(task_id)
        folders = {name: out / f"{task_id}__{name}" for name in prompt_types if name in task.prompt_types}
        for folder in folders.values():
            if folder.exists() and not (folder / "tests/plan.json").is_file():
                raise UsageError(
                    f"{folder} is not an exported task, and is left as it is. Pass another --out."
                )
        plan = self._plan(task, source)
        image = self._prebuilt_image(task)
        out.mkdir(parents=True, exist_ok=True)
        for prompt_type, folder in folders.items():
            with tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:
                draft = Path(scratch, "task")
                self._write_shared_parts(task, source, plan, draft)
                _write(draft / "instruction.md", _INSTRUCTION + task.prompt(prompt_type))
                _write(draft / "task.toml", self._config(task, prompt_type, len(plan.test_sets), image))
                if folder.exists():
                    shutil.rmtree(folder)
                draft.rename(folder)
        return list(folders.values())

    def _prebuilt_image(self, task: CveTask) -> str | None:
        if self.prebuilder is None:
            return None
        self.prebuilder.prepare(task.id)
        return build_prebuilt(task, self.prebuilder.environment(task.id).image)

    def _plan(self, task: CveTask, source: Source) -> GradingPlan:
        if task.expected is None:
            raise CveBenchError(f"{task.id} has no expected.json. Run `cve-bench validate` on it.")
        return GradingPlan(
            request=stage_request(task, self.limits),
            test_sets=task_test_sets(task, source),
            frozen=frozen_ids(task.expected),
            max_processes=self.limits.processes,
        )

    def _write_shared_parts(self, task: CveTask, source: Source, plan: GradingPlan, folder: Path) -> None:
        _write(folder / "solution/fix.patch", source.reference_patch())
        _write(folder / "solution/solve.sh", _SOLVE_SCRIPT.format(credit=task.reference_credit))
        write_harness(folder / "tests")
        _write(folder / "tests/plan.json", json.dumps(asdict(plan), indent=1) + "\n")
        _write(folder / "tests/test.sh", _TEST_SCRIPT)
        write_environment(task, source, self.base_image, folder / "environment")
        if self.compose_network:
            _write(folder / "environment/docker-compose.yaml", _COMPOSE_FILE)

    def _config(self, task: CveTask, prompt_type: str, test_runs: int, image: str | None) -> str:
        meta, suite = task.meta, self.corpus.suite_of(task.id)
        tables: dict[str, Mapping[str, object]] = {
            "": {"schema_version": "1.4"},
            "[[artifacts]]": {"source": str(layout.REPO), "exclude": NEVER_CONTENT},
            "[task]": {"name": f"cve-bench/{task.id}__{prompt_type}", "keywords": ["security", *meta.cwe]},
            "[metadata]": {
                "task_id": task.id,
                "prompt_type": prompt_type,
                "suite": suite and suite.id,
                "project": meta.project,
                "cvss": meta.cvss,
                "published": meta.published and meta.published.isoformat(),
                "license": meta.license,
                "reference": task.reference_kind,
                "cve_bench_version": __version__,
                "grading_fingerprint": task.grading_fingerprint,
            },
            "[agent]": {"timeout_sec": _AGENT_TIMEOUT_S},
            "[verifier]": {
                "environment_mode": "separate",
                "user": "root",
                "timeout_sec": test_runs * self.limits.test_timeout_s + STEP_TIMEOUT_S,
            },
            "[environment]": {
                "docker_image": image,
                "build_timeout_sec": BUILD_TIMEOUT_S,
                "memory_mb": self.limits.memory_mb,
                "workdir": str(layout.REPO),
                "network_mode": None if self.compose_network else "no-network",
            },
        }
        return "\n".join(_toml_table(title or f"# {CANARY}", values) for title, values in tables.items())


def _toml_table(title: str, values: Mapping[str, object]) -> str:
    """TOML spells strings, numbers and lists of them as JSON does."""
    pairs = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in values.items()
        if value is not None
    )
    return "\n".join([title, *pairs]) + "\n"


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    file.chmod(0o755 if file.suffix == ".sh" else 0o644)
