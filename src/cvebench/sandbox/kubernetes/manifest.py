"""The pod of one sandbox."""

import secrets
from typing import Any, Literal

from cvebench.config import KubernetesTable
from cvebench.sandbox.interface import SANDBOX_UID, Image, SandboxLimits, harness_command
from cvebench.sandbox.owners import this_owner
from harness import layout

Role = Literal["sandbox", "listener", "witness"]
ROLE_LABEL = "cve-bench/role"
OWNER_ANNOTATION = "cve-bench/owner"

_PASSWD_ANNOTATION = "cve-bench/passwd"
_USERS = range(100_000, 2**31)
_HEADROOM_MB = 256
"""Over its limit, a container may be killed whole. With room to spare, the harness sees a breach first."""
# Output from before the host attaches would be lost, so the harness starts on the host's word.
_AWAIT_THE_HOST = 'read -r -t "$0" && exec "$@"'


def pod_manifest(
    image: Image, mode: str, limits: SandboxLimits, settings: KubernetesTable, role: Role = "sandbox"
) -> dict[str, Any]:
    # A pod cannot ask for a limit on processes, and the kernel's own counts by user across the whole node.
    user = secrets.choice(_USERS)
    container = _container(image, mode, limits, settings)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"cve-bench-{role}-{secrets.token_hex(6)}",
            "labels": {ROLE_LABEL: role, "app.kubernetes.io/managed-by": "cve-bench"},
            "annotations": {
                OWNER_ANNOTATION: this_owner(),
                _PASSWD_ANNOTATION: f"root:x:0:0::/root:/bin/bash\nagent:x:{user}:{SANDBOX_UID}::/tmp:/bin/bash\n",
            },
        },
        "spec": {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": settings.deadline_s,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "hostname": "sandbox",
            # A name lookup then fails at once, where dropped packets would make it hang.
            "dnsPolicy": "None",
            "dnsConfig": {"nameservers": ["127.0.0.1"]},
            "nodeSelector": settings.node_selector,
            "runtimeClassName": settings.runtime_class,
            "imagePullSecrets": [{"name": name} for name in settings.image_pull_secrets],
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": user,
                "runAsGroup": SANDBOX_UID,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "initContainers": [_copying_agent(container, image.agent)] if image.agent else [],
            "containers": [container],
            "volumes": _volumes(limits) + ([{"name": "agent", "emptyDir": {}}] if image.agent else []),
        },
    }


def _container(image: Image, mode: str, limits: SandboxLimits, settings: KubernetesTable) -> dict[str, Any]:
    memory_mb = limits.memory_mb + _HEADROOM_MB
    agent = {"name": "agent", "mountPath": str(layout.AGENT), "subPath": "agent", "readOnly": True}
    waiting = ["bash", "-c", _AWAIT_THE_HOST, str(settings.start_timeout_s)]
    return {
        "name": "harness",
        "image": image.id,
        "command": [*waiting, *harness_command(mode), str(limits.processes)],
        "workingDir": str(layout.HOME),
        # The node closes the harness's input when the host goes, however it does.
        "stdin": True,
        "stdinOnce": True,
        # This file is on the node's disk and open to all, so it goes where the sandbox's user cannot.
        "terminationMessagePath": "/root/termination-log",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "resources": {
            "requests": {
                "cpu": str(min(settings.cpu_request, settings.cpu_limit)),
                "memory": f"{min(settings.memory_request_mb, memory_mb)}Mi",
            },
            "limits": {"cpu": str(settings.cpu_limit), "memory": f"{memory_mb}Mi"},
        },
        "volumeMounts": [
            {"name": "repo", "mountPath": str(layout.REPO)},
            {"name": "scratch", "mountPath": str(layout.SCRATCH)},
            {"name": "users", "mountPath": "/etc/passwd", "subPath": "passwd", "readOnly": True},
            *([agent] if image.agent else []),
        ],
    }


def _copying_agent(harness: dict[str, Any], agent_image: str) -> dict[str, Any]:
    """Not every cluster can mount an image as a volume."""
    return {
        "name": "agent",
        "image": agent_image,
        "command": ["cp", "-RP", "--preserve=mode,timestamps", str(layout.PRISTINE), "/shared/agent"],
        "securityContext": harness["securityContext"],
        "resources": harness["resources"],
        "volumeMounts": [{"name": "agent", "mountPath": "/shared"}],
    }


def _volumes(limits: SandboxLimits) -> list[dict[str, Any]]:
    in_memory = {"medium": "Memory", "sizeLimit": f"{limits.disk_mb}Mi"}
    passwd = {"path": "passwd", "fieldRef": {"fieldPath": f"metadata.annotations['{_PASSWD_ANNOTATION}']"}}
    return [
        {"name": "repo", "emptyDir": in_memory},
        {"name": "scratch", "emptyDir": in_memory},
        {"name": "users", "downwardAPI": {"items": [passwd]}},
    ]
