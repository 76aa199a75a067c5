"""What a pod's status says. Pure functions."""

from typing import Any

Pod = dict[str, Any]

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_ENDS_FROM_INSIDE = ("Error", "OOMKilled")


def is_running(pod: Pod) -> bool:
    return "running" in _container_state(pod)


def has_ended(pod: Pod) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed") or "terminated" in _container_state(pod)


def pull_failure(pod: Pod) -> str | None:
    waits = (state.get("waiting", {}) for state in (*_init_states(pod), _container_state(pod)))
    return next((_told(waiting) for waiting in waits if waiting.get("reason") in _PULL_FAILURES), None)


def hold_up(pod: Pod) -> str:
    """Why a pod is not running."""
    scheduled = _condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        return _told(scheduled)
    unfinished = (one for one in _init_states(pod) if one.get("terminated", {}).get("exitCode") != 0)
    state = next(unfinished, _container_state(pod))
    return _told(state.get("waiting") or state.get("terminated") or {"reason": "no node has started it"})


def interference(pod: Pod | None) -> str | None:
    """What the cluster or its users did to the pod. Nothing inside a sandbox can bring any of this about."""
    if pod is None:
        return "its pod was deleted."
    if (disruption := _condition(pod, "DisruptionTarget")).get("status") == "True":
        return f"its pod was evicted ({_told(disruption)})."
    if pod["status"].get("reason"):
        return f"the cluster ended its pod ({_told(pod['status'])})."
    if pod["metadata"].get("deletionTimestamp"):
        return "its pod was deleted."
    if is_running(pod) and _condition(pod, "Ready").get("reason") == "NodeNotReady":
        return "its node no longer answers."
    return None


def died_from_inside(pod: Pod) -> bool:
    """The harness exits with 0 only when its input closes, which takes the host or the connection."""
    ending = _container_state(pod).get("terminated", {})
    return ending.get("reason") in _ENDS_FROM_INSIDE


def _init_states(pod: Pod) -> list[dict[str, Any]]:
    return [
        entry["state"] for entry in pod["status"].get("initContainerStatuses", []) if entry["name"] == "agent"
    ]


def _container_state(pod: Pod) -> dict[str, Any]:
    # A service mesh may have added containers of its own.
    states = (
        entry["state"] for entry in pod["status"].get("containerStatuses", []) if entry["name"] == "harness"
    )
    return next(states, {})


def _condition(pod: Pod, kind: str) -> dict[str, Any]:
    return next((entry for entry in pod["status"].get("conditions", []) if entry["type"] == kind), {})


def _told(entry: dict[str, Any]) -> str:
    return ": ".join(entry[key].strip(" .") for key in ("reason", "message") if entry.get(key))
