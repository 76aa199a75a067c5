"""One request through a provider's SDK, under a deadline that a trickle of bytes cannot extend."""

import json
import math
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

from cvebench.models.errors import Fault, RequestFailed, classify
from cvebench.models.routing import Provider
from cvebench.models.slots import POLL_S
from cvebench.models.wire.base import Json, Request

MAX_EVENTS = 1_000_000
"""An event carries a token or more, so only a server that never ends a reply gets here."""


class Transport:
    """The SDK signs, sends and decodes; the wire modules read the plain JSON.

    The SDKs' typed stream helpers are not used, because they raise on a reply that was cut short, pass a cut
    tool call off as whole, and lose what a broken reply was billed.
    """

    def __init__(self, provider: Provider, http_timeout_s: float) -> None:
        options: dict[str, Any] = {
            # Given no key, the SDK would send OPENAI_API_KEY to someone else's server.
            "api_key": provider.key or "none",
            "base_url": provider.base_url,
            "timeout": http_timeout_s or None,
            "max_retries": 0,
        }
        self._sdk: Any
        self._client: Any
        self._request_options: Json = {}
        if provider.protocol == "messages":
            import anthropic

            if provider.workspace:
                options["default_headers"] = {"anthropic-workspace-id": provider.workspace}
            self._sdk, self._client = anthropic, anthropic.Anthropic(**options)
        else:
            import openai

            self._sdk, self._client = openai, openai.OpenAI(**options)
            # Or the SDK may sign with OPENAI_ADMIN_KEY.
            self._request_options = {"security": {"bearer_auth": True}}
            if provider.name != "openai":
                self._client.organization = self._client.project = None

    def open(self, path: str, body: Json, headers: Mapping[str, str], is_silent: bool) -> Any:
        """A reply that `is_silent` sends no byte until it is whole, so only the hard deadline holds for it."""
        stream_type = self._sdk.Stream[object]
        return self._client.post(
            path,
            body=body,
            options=self._request_options | {"headers": headers} | ({"timeout": None} if is_silent else {}),
            cast_to=object,
            stream=True,
            stream_cls=stream_type,
        )

    def close(self) -> None:
        self._client.close()

    def explain(self, error: Exception) -> RequestFailed:
        import httpx2

        if isinstance(error, self._sdk.APIStatusError):
            return classify(error.body, error.status_code, _retry_after_s(error.response.headers))
        if isinstance(error, self._sdk.APITimeoutError | httpx2.TimeoutException):
            return RequestFailed(Fault.SILENCE, "nothing arrived within --http-timeout")
        if isinstance(error, self._sdk.APIConnectionError | httpx2.HTTPError):
            return RequestFailed(Fault.UNREACHABLE, str(error.__cause__ or error))
        if isinstance(error, self._sdk.APIError):
            return classify(error.body)
        return RequestFailed(Fault.MALFORMED, f"the reply cannot be read ({type(error).__name__}: {error})")


class Exchange:
    """What arrived for one request, kept also when it failed half way."""

    def __init__(self, transport: Transport, request: Request) -> None:
        self.events: list[Json] = []
        self.failure: RequestFailed | None = None
        self.accepted = False
        """The provider answered 200, so it may have billed."""
        self.duration_s = 0.0
        self.is_stream = False
        body = request.body()
        # OpenRouter sends white space while a model thinks.
        is_silent = not body.get("stream") and request.spec.provider != "openrouter"
        self._open = partial(transport.open, request.path, body, request.headers, is_silent)
        self._transport = transport
        self._response: Any = None
        self._abandoned = False
        self._done = threading.Event()

    def run(self, deadline_s: float, stop: threading.Event) -> None:
        started = time.monotonic()
        # A blocked read cannot be interrupted, so it gets a thread that can be left behind.
        threading.Thread(target=self._receive, name="request", daemon=True).start()
        while not self._abandoned and not self._done.wait(POLL_S):
            if stop.is_set():
                self._abandon(RequestFailed(Fault.INTERRUPTED, "the run was interrupted"))
            elif 0 < deadline_s <= time.monotonic() - started:
                self._abandon(RequestFailed(Fault.HARD_TIMEOUT, f"no whole reply within {deadline_s:g} s"))
        self.duration_s = time.monotonic() - started

    def _receive(self) -> None:
        try:
            with self._open() as stream:
                self._response, self.accepted = stream.response, True
                if not self._abandoned:
                    self._collect(stream)
        except Exception as error:
            if not self._abandoned:
                self.failure = self._transport.explain(error)
        finally:
            self._response = None
            self._done.set()

    def _collect(self, stream: Any) -> None:
        self.is_stream = "text/event-stream" in stream.response.headers.get("content-type", "")
        for event in stream if self.is_stream else [json.loads(stream.response.read())]:
            if self._abandoned:
                return
            if not isinstance(event, dict) or len(self.events) >= MAX_EVENTS:
                raise ValueError("not the JSON objects of one reply")
            self.events.append(event)

    def _abandon(self, failure: RequestFailed) -> None:
        self._abandoned, self.failure = True, failure
        # Hanging up wakes the reader, and tells the provider to stop generating.
        if (response := self._response) is not None and not response.is_closed:
            with suppress(OSError, KeyError, AttributeError):
                response.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_RDWR)


def _retry_after_s(headers: Mapping[str, str]) -> float | None:
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit_s):
                return seconds
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
