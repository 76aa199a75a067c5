"""An HTTP server on the sandbox's loopback. It judges nothing, since the host trusts no sandbox."""

import select
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.limits import REQUEST_BYTES
from harness.protocol import HttpReply, HttpRequest


class Listener(ThreadingHTTPServer):
    """Requests take turns, so the pipe carries one at a time."""

    request_queue_size = 128

    def __init__(self, ask_host: Callable[[HttpRequest], HttpReply]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._ask_host = ask_host
        self._turn = threading.Lock()
        self._missed: tuple[str, HttpReply] | None = None

    @property
    def missed_last_reply(self) -> bool:
        return self._missed is not None

    def server_bind(self) -> None:
        # Without the look-up of the host's name, which a sandbox cannot make.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    @contextmanager
    def serving(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        yield
        # For good: a request under way is finished, and no later one reaches the pipe.
        self._turn.acquire()

    def answer(self, request: HttpRequest, client: socket.socket) -> HttpReply | None:
        """An agent that tires of waiting and asks again gets the reply that was paid for."""
        with self._turn:
            if _has_hung_up(client):
                return None
            is_repeat = self._missed and self._missed[0] == request.body
            reply = self._missed[1] if self._missed and is_repeat else self._ask_host(request)
            self._missed = (request.body, reply) if _has_hung_up(client) else None
            return None if self._missed else reply

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients are killed in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener

    def relay(self) -> None:
        if (body := self._body()) is None:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = HttpRequest(self.command, self.path, headers, body.decode(errors="replace"))
        if (reply := self.server.answer(request, self.connection)) is None:
            self.close_connection = True
            return
        content = reply.body.encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_POST = do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_CONNECT = relay

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _body(self) -> bytes | None:
        """`None` if it is too large."""
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            length = int(self.headers.get("Content-Length", 0))
            return self.rfile.read(length) if 0 <= length <= REQUEST_BYTES else None
        body = bytearray()
        while length := int(self.rfile.readline(100).partition(b";")[0], 16):
            if not 0 < length <= REQUEST_BYTES - len(body):
                return None
            body += self.rfile.read(length + 2)[:-2]
        self.rfile.readline(100)
        return bytes(body)


def _has_hung_up(client: socket.socket) -> bool:
    watcher = select.poll()
    watcher.register(client, select.POLLRDHUP)
    return bool(watcher.poll(0))
