"""Reaching one namespace of a cluster, through the official client."""

import json
import os
from collections.abc import Callable
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any

import kubernetes
import websocket
from kubernetes.client.exceptions import ApiException
from urllib3.exceptions import HTTPError

from cvebench.config import KubernetesTable
from cvebench.errors import InfraError
from cvebench.sandbox.kubernetes.status import Pod

_CALL_TIMEOUT_S = 60
_CONNECTIONS = 64
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_REMEDIES: dict[int | None, str] = {
    HTTPStatus.UNAUTHORIZED: "Renew the credentials of this context.",
    HTTPStatus.FORBIDDEN: "Check the namespace's quota and policies, and the Role in docs/scaling.md.",
    HTTPStatus.NOT_FOUND: "Create the namespace, or name another under [kubernetes] in cve-bench.toml.",
}


class Refusal(InfraError):
    def __init__(self, action: str, status: int | None, body: str | bytes | None) -> None:
        try:
            said = json.loads(body or "")["message"]
        except (ValueError, LookupError, TypeError):
            said = f"status {status}"
        super().__init__(f"Kubernetes would not {action}: {said}. {_REMEDIES.get(status, '')}".strip())
        self.is_missing = status == HTTPStatus.NOT_FOUND


class Cluster:
    def __init__(self, settings: KubernetesTable) -> None:
        self._configuration = kubernetes.client.Configuration()
        self._configuration.connection_pool_maxsize = _CONNECTIONS
        try:
            usual_namespace = _load_credentials(self._configuration, settings.context)
        except Exception as error:  # The client lets its parsers' and plug-ins' own errors through.
            raise InfraError(
                f"No cluster is set up: {error} Set KUBECONFIG, or `context` under [kubernetes] in cve-bench.toml."
            ) from error
        self.namespace = settings.namespace or usual_namespace

    def create(self, manifest: Pod) -> None:
        self._call("create a pod", self._api.create_namespaced_pod, body=manifest)

    def get(self, name: str) -> Pod | None:
        return self._call_if_there("read a pod", self._api.read_namespaced_pod, name=name)

    def delete(self, name: str) -> None:
        self._call_if_there("delete a pod", self._api.delete_namespaced_pod, name=name)

    def find(self, label: str) -> list[Pod]:
        return list(self._call("list pods", self._api.list_namespaced_pod, label_selector=label)["items"])

    def attach(self, name: str) -> websocket.WebSocket:
        # The client has no other way to bound the handshake.
        websocket.setdefaulttimeout(_CALL_TIMEOUT_S)
        # `stream` rewires the client that it is given, so it gets one of its own.
        with kubernetes.client.ApiClient(self._configuration) as own:
            attach = kubernetes.client.CoreV1Api(own).connect_get_namespaced_pod_attach
            streams = {"stdin": True, "stdout": True, "stderr": True}
            try:
                stream = kubernetes.stream.stream(
                    attach, name, self.namespace, **streams, _preload_content=False
                )
            except ApiException as error:
                raise InfraError(f"Could not attach to the pod {name}: {str(error.reason)[:300]}") from error
        connection: websocket.WebSocket = stream.sock
        return connection

    @cached_property
    def _api(self) -> Any:
        return kubernetes.client.CoreV1Api(kubernetes.client.ApiClient(self._configuration))

    def _call_if_there(self, action: str, method: Callable[..., Any], name: str) -> Pod | None:
        try:
            return self._call(action, method, name=name)
        except Refusal as refusal:
            if refusal.is_missing:
                return None
            raise

    def _call(self, action: str, method: Callable[..., Any], **arguments: Any) -> dict[str, Any]:
        """Replies stay plain JSON, which is the same in every version of the client."""
        options = {"_preload_content": False, "_request_timeout": _CALL_TIMEOUT_S}
        try:
            reply = method(namespace=self.namespace, **arguments, **options)
            if reply.status >= HTTPStatus.BAD_REQUEST:
                raise Refusal(action, reply.status, reply.data)
            return dict(json.loads(reply.data))
        except ApiException as error:
            raise Refusal(
                action, error.status, error.body or json.dumps({"message": error.reason})
            ) from error
        except (HTTPError, OSError, ValueError) as error:
            raise InfraError(
                f"The cluster at {self._configuration.host} does not answer ({getattr(error, 'reason', error)}). "
                "Check the context, or pass --sandbox."
            ) from error


def _load_credentials(configuration: Any, context: str | None) -> str:
    """Returns the namespace that goes with them."""
    files = os.environ.get("KUBECONFIG")
    if _OWN_NAMESPACE.exists() and not (files or context):
        kubernetes.config.load_incluster_config(configuration)
        return _OWN_NAMESPACE.read_text(encoding="utf-8").strip()
    kubernetes.config.load_kube_config(files, context, configuration)
    contexts, current = kubernetes.config.list_kube_config_contexts(files)
    chosen = next(entry for entry in contexts if entry["name"] == (context or current["name"]))
    return str(chosen["context"].get("namespace", "default"))
