"""A scripted model behind every provider's wire protocol, on loopback.

    def script(request):
        if request.turn == 1 and not request.is_probe:
            return Say(calls=[("read_file", {"path": "app.py"})])
        return Say("Done.")

    with ProviderServer(script) as server:
        subprocess.run(command, env=os.environ | server.env())

The script runs on many threads at once. If it raises, leaving the `with` block raises that error.
"""

import json
import select
import socket
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cvebench.config import BUILT_IN_PROVIDERS
from tests.support import provider_replies
from tests.support.provider_rules import Refused, read_any_request, read_request
from tests.support.provider_script import Drop, Fail, Garble, Raw, Request, Say, Stall, by_turn, in_order

__all__ = ["KEY", "ProviderServer", "Request", "by_turn", "in_order"]
__all__ += ["Drop", "Fail", "Garble", "Raw", "Say", "Stall"]

KEY = "sk-loopback-marker-5f1c9e"
TOKEN_KINDS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")

_PROTOCOLS = {"v1/messages": "messages", "v1/responses": "responses", "v1/chat/completions": "chat"}


class ProviderServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script, *, key=KEY, keep_requests=True, is_strict=True):
        """Without `is_strict` it takes any history, as it must from agents that are not ours."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.key = key
        self.read_request = read_request if is_strict else read_any_request
        self.keep_requests = keep_requests
        self.requests = []
        self.refusals = []
        """Why requests were refused as invalid. A correct client leaves this empty."""
        self.request_counts = Counter()
        self.most_at_once = Counter()
        """By provider, like the counts: the most requests that were waiting for a reply together."""
        self.bill = Counter()
        """`requests` that were billed, and each of `TOKEN_KINDS`."""
        self.bills = defaultdict(Counter)
        """The same, by provider."""
        self.active = Counter()
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self._errors = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.closing.set()
        self.shutdown()
        self.server_close()
        if self._errors:
            raise self._errors[0]

    def url(self, provider):
        return f"http://127.0.0.1:{self.server_port}/{provider}" + ("" if provider == "anthropic" else "/v1")

    def env(self):
        """A key and a loopback address for every built-in provider."""
        variables = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        for provider in BUILT_IN_PROVIDERS:
            variables[f"{provider.upper()}_BASE_URL"] = self.url(provider)
            variables[f"{provider.upper()}_API_KEY"] = self.key
        return variables

    def charge(self, provider, say):
        tokens = {"requests": 1} | {kind: getattr(say, kind) for kind in TOKEN_KINDS}
        with self.lock:
            self.bill.update(tokens)
            self.bills[provider].update(tokens)

    def handle_error(self, request, client_address):
        if not isinstance(error := sys.exception(), OSError):  # Clients hang up, and are killed.
            self._errors.append(error)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_POST(self):
        server = self.server
        self.provider, _, route = self.path.lstrip("/").removesuffix("?beta=true").partition("/")
        length = int(self.headers["content-length"])
        if len(data := self.rfile.read(length)) < length:
            return self.hang_up()
        if route not in _PROTOCOLS:
            return self.respond(404, "Not Found", "text/plain")
        key = self.headers.get("authorization", "").removeprefix("Bearer ") or self.headers["x-api-key"]
        if key != server.key and self.provider != "local":
            return self.fail(Fail("bad_key", message=f"Incorrect API key: {key}"))
        try:
            body = json.loads(data)
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.asked = server.read_request(self.provider, _PROTOCOLS[route], body, headers)
        except (Refused, ValueError) as error:
            server.refusals.append(str(error))
            return self.fail(Fail("rejected", message=str(error)))
        return self.perform(self.think())

    def think(self):
        server = self.server
        with server.lock:
            if server.keep_requests:
                server.requests.append(self.asked)
            server.request_counts[self.provider] += 1
            server.active[self.provider] += 1
            server.most_at_once |= server.active
        try:
            step = server.script(self.asked)
            step = step() if isinstance(step, type) else step
            server.closing.wait(getattr(step, "delay_s", 0))
            return step
        finally:
            with server.lock:
                server.active[self.provider] -= 1

    def perform(self, step):
        match step:
            case Say():
                self.server.charge(self.provider, step)
                self.answer(provider_replies.reply(self.asked, step))
            case Garble():
                self.perform(Say("Half a", end=provider_replies.NO_STOP_REASON))
            case Fail(kind="policy") if self.provider == "anthropic":
                self.perform(Say(end="refusal"))
            case Fail():
                self.fail(step)
            case Raw():
                self.respond(step.status, step.body, step.content_type)
            case Drop():
                self.drop(step)
            case Stall():
                self.stall(step)
            case _:
                raise TypeError(f"The script returned {step!r}.")

    def answer(self, reply):
        if isinstance(reply, dict):
            self.respond(200, "\n  \n" + json.dumps(reply))
        else:
            done = "data: [DONE]\n\n" if self.asked.protocol == "chat" else ""
            self.respond(200, _event_stream(reply) + done, "text/event-stream")

    def fail(self, fail):
        status, body = provider_replies.error(self.provider, fail)
        if not fail.in_200:
            self.respond(status, json.dumps(body), retry_after=fail.retry_after)
        elif self.asked.protocol == "responses":
            self.answer([{"type": "response.failed", "response": body | {"status": "failed", "output": []}}])
        else:
            self.answer([body] if self.asked.body.get("stream") else body)

    def drop(self, drop):
        if drop.midway:
            say = Say("Half a reply")
            if self.asked.protocol == "messages":
                self.server.charge(self.provider, replace(say, output_tokens=0))
            reply = provider_replies.reply(self.asked, say)
            self.begin_endless_reply()
            self.wfile.write((_event_stream(reply[:1]) if isinstance(reply, list) else '{"choi').encode())
        self.hang_up()

    def stall(self, stall):
        if stall.byte_every_s:
            self.begin_endless_reply()
        end = time.monotonic() + stall.seconds
        next_byte = 0
        while time.monotonic() < end and not self.server.closing.is_set():
            if stall.byte_every_s and time.monotonic() >= next_byte:
                self.wfile.write(b"\n")
                next_byte = time.monotonic() + stall.byte_every_s
            if select.select([self.connection], [], [], min(stall.byte_every_s or 0.2, 0.2))[0]:
                break  # The client hung up.
        self.hang_up()

    def begin_endless_reply(self):
        self.begin(200, "text/event-stream" if self.asked.body.get("stream") else "application/json", 10**9)

    def begin(self, status, content_type, length, retry_after=None):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(length))
        if retry_after is not None:
            self.send_header("retry-after", str(retry_after))
        self.end_headers()

    def respond(self, status, text, content_type="application/json", retry_after=None):
        self.begin(status, content_type, len(text.encode()), retry_after)
        self.wfile.write(text.encode())

    def hang_up(self):
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


def _event_stream(events):
    return "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
