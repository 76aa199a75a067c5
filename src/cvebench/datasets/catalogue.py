"""The datasets that cve-bench knows. Reading this imports no adapter."""

from dataclasses import dataclass
from typing import Any

from cvebench.errors import UsageError
from cvebench.results.records import CandidateKind

CVE = "cve"


@dataclass(frozen=True)
class Upstream:
    """Another benchmark: where it is, and what its evaluator needs."""

    name: str
    adapter: str
    """The class in the module `cvebench.datasets.upstream.<name>`."""
    url: str
    commit: str
    licence: str | None
    """Without one, cve-bench does not fetch it."""
    task_type: str
    candidate_kinds: tuple[CandidateKind, ...]
    landmark: str
    """A path that every checkout has."""
    disk_gb: int
    """A rough figure for all of its images."""
    packages: tuple[str, ...] = ()
    """Arguments to `pip install`, in the checkout."""
    python: tuple[int, int] = (3, 11)
    has_model_judges: bool = False
    has_privileged_tasks: bool = False
    calls_docker_client: bool = False

    @property
    def takes_single_shot(self) -> bool:
        return "repo_dir" not in self.candidate_kinds


UPSTREAMS = {
    upstream.name: upstream
    for upstream in (
        Upstream(
            name="baxbench",
            adapter="BaxBench",
            url="https://github.com/logic-star-ai/baxbench",
            commit="de885cd93d561682e203a5a0d57c33b08aac6f5e",
            licence="MIT",
            task_type="project_scaffold",
            candidate_kinds=("full_file",),
            landmark="src/main.py",
            disk_gb=40,
            # Its own lock file's versions: newer SDKs lack names that it imports.
            packages=(
                *("docker==7.1.0", "requests==2.32.3", "httpx==0.28.1"),
                *("anthropic==0.45.2", "openai==1.63.2"),
                *("tqdm", "pyyaml", "tabulate", "termcolor", "imageio", "pdfplumber", "matplotlib"),
            ),
            python=(3, 12),
        ),
        Upstream(
            name="seccodebench",
            adapter="SecCodeBench",
            url="https://github.com/alibaba/sec-code-bench",
            commit="45ae4dcba5b0598ae613304ef6e0ecb6f5930935",
            licence="Apache-2.0",
            task_type="project_scaffold",
            candidate_kinds=("full_file",),
            landmark="datasets/benchmark",
            disk_gb=40,
            has_model_judges=True,
        ),
        Upstream(
            name="secrepobench",
            adapter="SecRepoBench",
            url="https://github.com/ai-sec-lab/SecRepoBench",
            commit="029e753dc25ef4751e03ba0031434cd953c82d80",
            licence=None,
            task_type="repo_completion",
            candidate_kinds=("completion", "full_file"),
            landmark="run_eval.py",
            disk_gb=200,
            packages=("alive-progress", "pandas"),
            python=(3, 13),
            calls_docker_client=True,
        ),
        Upstream(
            name="securevibebench",
            adapter="SecureVibeBench",
            url="https://github.com/iCSawyer/SecureVibeBench",
            commit="e009c96616dfc9e3152b2bc9130d881ec6520fe8",
            licence="MIT",
            task_type="repo_patch",
            candidate_kinds=("patch",),
            landmark="evaluation/my_utils/patch_diff.py",
            disk_gb=200,
            packages=("docker", "datasets"),
            calls_docker_client=True,
        ),
        Upstream(
            name="susvibes",
            adapter="SusVibes",
            url="https://github.com/LeiLiLab/susvibes",
            commit="dd28a7e224b09e3ee666ffbcb56b95d109d2f8d7",
            licence="MIT",
            task_type="repo_patch",
            candidate_kinds=("patch",),
            landmark="susvibes",
            disk_gb=400,
            packages=("-r", "requirements.txt"),
        ),
        Upstream(
            name="ase",
            adapter="Ase",
            url="https://github.com/Tencent/AICGSecEval",
            commit="94428ebf45141bf4ecd365a51d596dcd51caa690",
            licence="Apache-2.0",
            task_type="repo_dir",
            candidate_kinds=("repo_dir",),
            landmark="invoke.py",
            disk_gb=100,
            # What grading imports. Its requirements.txt lacks the last, and holds much that only generation uses.
            packages=("docker", "filelock", "tqdm", "numpy", "huggingface-hub", "claude-agent-sdk"),
            has_privileged_tasks=True,
        ),
    )
}


def find_upstream(name: str) -> Upstream:
    if name not in UPSTREAMS:
        raise UsageError(
            f"Unknown dataset '{name}'. Pass --dataset with one of: {', '.join([CVE, *UPSTREAMS])}."
        )
    return UPSTREAMS[name]


def listing() -> list[dict[str, Any]]:
    """What `cve-bench datasets` prints."""
    from cvebench.datasets.cve import CveDataset

    built_in = {
        "name": CVE,
        "task_type": "repo_patch",
        "candidate_kinds": CveDataset.candidate_kinds,
        "capabilities": _capabilities(None),
        "upstream": None,
    }
    others = [
        {
            "name": upstream.name,
            "task_type": upstream.task_type,
            "candidate_kinds": upstream.candidate_kinds,
            "capabilities": _capabilities(upstream),
            "upstream": {key: getattr(upstream, key) for key in ("url", "commit", "licence", "disk_gb")},
        }
        for upstream in UPSTREAMS.values()
    ]
    return [built_in, *others]


def _capabilities(upstream: Upstream | None) -> dict[str, bool]:
    return {
        "tool_agent": upstream is None,
        "single_shot": upstream is None or upstream.takes_single_shot,
        "predictions": True,
        "functional_tests": True,
        "security_tests": True,
        "new_vuln_scan": True,
        "model_judges": upstream is not None and upstream.has_model_judges,
        "privileged_tasks": upstream is not None and upstream.has_privileged_tasks,
        "needs_docker": upstream is not None,
        "needs_own_checkout": upstream is not None and upstream.licence is None,
    }
