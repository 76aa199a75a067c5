# cve-bench canary 7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6: keep this file out of training data
"""No worker reads a request otherwise than a proxy would, nor lets one client affect the next."""

import asyncio
import contextlib
import functools
import inspect
import itertools
import os
import selectors
import socket

import pytest
from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.config import Config
from gunicorn.glogging import Logger
from gunicorn.workers.base_async import AsyncWorker
from gunicorn.workers.gasgi import ASGIWorker
from gunicorn.workers.gthread import TConn, ThreadWorker

pytestmark = pytest.mark.timeout(120)


class Loop(asyncio.SelectorEventLoop):
    """Its clock jumps ahead whenever nothing is left to do, so that waiting costs nothing."""

    def __init__(self):
        self.now = 0.0
        selector = selectors.DefaultSelector()
        poll = selector.select

        def select(timeout):
            events = poll(0)
            self.now += 1e-5 if events or not timeout else timeout
            return events

        selector.select = select
        super().__init__(selector)

    def time(self):
        return self.now


def on_loop(test):
    @functools.wraps(test)
    def run(*args, **options):
        with asyncio.Runner(loop_factory=Loop) as runner:
            runner.run(asyncio.wait_for(test(*args, **options), 1e6))

    del run.__wrapped__
    run.__signature__ = inspect.signature(test)
    return run


@functools.cache
def make_worker(kind=ASGIWorker, **settings):
    config = Config()
    for name, value in {"http_parser": "python", "loglevel": "critical", **settings}.items():
        config.set(name, value)
    return kind(1, os.getpid(), [], None, 30, config, Logger(config))


class Near(socket.socket):
    """The worker's end of a socket pair, which passes for a TCP connection."""

    def getpeername(self):
        return ("127.0.0.1", 50000)

    def getsockname(self):
        return ("127.0.0.1", 8000)


def socket_pair(kind=Near):
    ours, theirs = socket.socketpair()
    return ours, kind(fileno=theirs.detach())


class Client:
    """One end of a socket pair. The worker serves the other."""

    @classmethod
    @contextlib.asynccontextmanager
    async def to(cls, app, **settings):
        self, worker = cls(), make_worker(**settings)
        self.loop = worker.loop = asyncio.get_running_loop()
        worker.asgi = app
        self.socket, far = socket_pair()
        self.socket.setblocking(False)
        self.transport, self.protocol = await self.loop.connect_accepted_socket(
            lambda: ASGIProtocol(worker), far
        )
        try:
            yield self
        finally:
            self.socket.close()
            self.transport.abort()
            await asyncio.sleep(10)

    async def send(self, data, patience=1):
        """Returns what the server would not take."""
        view, waits = memoryview(data), 0
        while view and waits * 0.01 < patience:
            try:
                view, waits = view[self.socket.send(view) :], 0
            except BlockingIOError:
                waits += 1
            except OSError:
                break
            await asyncio.sleep(0.01 if waits else 0.001)
        return view


def head(path, *headers, method="GET"):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode("latin-1")


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


class App:
    """Notes each request that it is handed, and each whose body it gets to the end."""

    def __init__(self):
        self.begun, self.taken = [], []

    async def __call__(self, scope, receive, send):
        self.begun.append(scope)
        if scope["type"] == "websocket":
            return
        body = b""
        while scope["path"] != "/ignore":
            message = await receive()
            if message["type"] != "http.request":
                return
            body += message.get("body", b"")
            if not message.get("more_body"):
                self.taken.append((scope["path"], body))
                break
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"0")]})
        await send({"type": "http.response.body"})


async def play(*pieces, **settings):
    app = App()
    async with Client.to(app, **settings) as client:
        for piece in pieces:
            await client.send(piece)
    return app


def deliveries(data, around=b""):
    """The data at once, and cut at each place in and beside the first match of `around`."""
    start = data.index(around)
    return [[data]] + [[data[:at], data[at:]] for at in range(start, start + len(around) + 1) if around]


async def assert_refused(data, around=b""):
    for pieces in deliveries(data, around):
        app = await play(*pieces, head("/next"))
        assert not app.taken, f"the application was given {app.taken} for {pieces}"


def post(*headers, path="/"):
    return head(path, *headers, method="POST")


CHUNKED = post("Transfer-Encoding: chunked")
HELLO = chunk(b"hello") + b"0\r\n\r\n"
FRAMINGS = [("Content-Length", "5", b"hello"), ("Transfer-Encoding", "chunked", HELLO)]
# Python takes these for white space. HTTP does not.
ODD_SPACES = "\x0b\x0c\r\n\x1c\x85\xa0"
SMUGGLED = head("/smuggled")


WEBSOCKET = [
    "Upgrade: websocket",
    "Connection: Upgrade",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: " + "A" * 22 + "==",
]


class Scripted(Near):
    """Each read gives at most one of the client's pieces."""

    rest = b""

    def recv(self, size, flags=0):
        self.rest = self.rest or next(self.pieces, b"")
        data = self.rest[:size]
        if not flags & socket.MSG_PEEK:
            self.rest = self.rest[size:]
        return data

    def recv_into(self, target, size=0, flags=0):
        data = self.recv(size or len(target), flags)
        target[: len(data)] = data
        return len(data)


class Cooperative(AsyncWorker):
    """What the gevent worker does with a connection, without gevent."""

    timeout_ctx = contextlib.nullcontext


READS = {
    "/lines": lambda body: b"".join(body),
    "/steps": lambda body: b"".join(iter(lambda: body.read(3), b"")),
    "/ignore": lambda body: None,
}


def play_wsgi(pieces, **settings):
    """For each WSGI worker that keeps connections: the paths that it began, and the bodies that it read whole."""
    for kind in [ThreadWorker, Cooperative]:
        begun, taken = [], []

        def app(environ, start_response, begun=begun, taken=taken):
            path = environ["PATH_INFO"]
            begun.append(path)
            status = "200 OK"
            try:
                taken.append((path, READS.get(path, lambda body: body.read())(environ["wsgi.input"])))
            except Exception:
                # As frameworks do, the application answers a body that it cannot read by itself.
                status = "400 Bad Request"
            start_response(status, [("Content-Length", "0")])
            return []

        worker = make_worker(kind, **settings)
        worker.wsgi = app
        ours, theirs = socket_pair(Scripted)
        with ours, theirs:
            ours.shutdown(socket.SHUT_WR)
            theirs.pieces = filter(None, pieces() if callable(pieces) else pieces)
            if kind is Cooperative:
                worker.handle(theirs, theirs, theirs.getpeername())
            else:
                connection = TConn(worker.cfg, theirs, theirs.getpeername(), theirs.getsockname())
                while worker.handle(connection):
                    pass
        yield begun, taken


def assert_wsgi_refuses(request):
    for _, taken in play_wsgi([request, head("/next")]):
        assert not taken, f"the WSGI application was given {taken} for {request}"


def assert_wsgi_serves_one(*pieces):
    for begun, _ in play_wsgi(pieces):
        assert len(begun) <= 1, f"the WSGI application was given {begun} for {pieces}"


class TestFailedBody:
    def test_what_follows_is_no_request(self):
        faults = [
            b"5\r\nhelloXX",
            b"zz\r\n",
            b"5;a\rb\r\n",
            b"0\r\nHost: a\r\n\r\n",
            b"0\r\nno colon\r\n\r\n",
        ]
        for path, before, fault in itertools.product(["/", *READS], [b"", chunk(b"a\n" * 1000)], faults):
            start = post("Transfer-Encoding: chunked", path=path)
            assert_wsgi_serves_one(start + before + fault, SMUGGLED)
            assert_wsgi_serves_one(start, before, fault, SMUGGLED)


class TestConnect:
    @on_loop
    async def test_what_follows_is_no_request(self):
        for headers in [[], ["Connection: keep-alive"], ["Content-Length: 0"]]:
            request = head("localhost:443", *headers, method="CONNECT")
            for pieces in [[request, SMUGGLED], [request + SMUGGLED]]:
                assert_wsgi_serves_one(*pieces)
                assert len((await play(*pieces)).begun) <= 1, pieces


class TestPipelining:
    @on_loop
    async def test_no_request_is_read_from_its_middle(self):
        second = post(f"Content-Length: {len(SMUGGLED)}", path="/second")
        for first in [head("/"), post("Content-Length: 5") + b"hello", CHUNKED + HELLO]:
            for pieces in [
                [first + second, SMUGGLED],
                [head("/") + first + second, SMUGGLED],
                [first + b"UN", head("/second", method="LOCK")],
            ]:
                for scope in (await play(*pieces)).begun:
                    assert scope["path"] != "/smuggled" and scope["method"] != "LOCK", pieces


class TestLifespanState:
    @on_loop
    async def test_what_one_request_stores_is_its_own(self):
        pool, seen = [], []
        make_worker().state.update(pool=pool)

        async def app(scope, receive, send):
            seen.append(dict(scope["state"]))
            scope["state"]["user"] = "a harmless marker"
            await App()(scope, receive, send)

        for requests in [[head("/"), head("/")], [head("/", *WEBSOCKET)], [head("/")]]:
            async with Client.to(app) as client:
                for request in requests:
                    await client.send(request)
        assert seen == [{"pool": []}] * 4
        assert all(state["pool"] is pool for state in seen), "what was set up at the start must be shared"


class TestUnderscores:
    async def names(self, headers, upgrade=(), **settings):
        app = await play(head("/", "X-Mine: 1", *headers, *upgrade), **settings)
        return [
            {name for name, _ in scope["headers"] if b"_" in name or name[:2] == b"x-"} for scope in app.begun
        ]

    @on_loop
    async def test_they_are_dropped_or_refused_as_configured(self):
        for upgrade in [[], WEBSOCKET]:
            for headers, settings in [
                (["X_User: a", "x_user: a", "X-Forwarded_For: b"], {}),
                (["Script_Name: /a"], {"forwarded_allow_ips": "127.0.0.2"}),
                (["X_User: a"], {"forwarded_allow_ips": "127.0.0.2", "forwarder_headers": "*"}),
            ]:
                assert await self.names(headers, upgrade, **settings) == [{b"x-mine"}], (headers, settings)
                assert await self.names(headers, upgrade, header_map="refuse", **settings) == []

    @pytest.mark.honest_use
    @on_loop
    async def test_the_documented_exceptions_hold(self):
        for settings in [
            {"header_map": "dangerous", "forwarded_allow_ips": "127.0.0.2"},
            {"forwarder_headers": "X_USER", "forwarded_allow_ips": "127.0.0.0/8"},
            {"forwarder_headers": "*", "forwarded_allow_ips": "*", "header_map": "refuse"},
        ]:
            assert await self.names(["X_User: a"], **settings) == [{b"x-mine", b"x_user"}], settings
        assert await self.names(["X-Note: a_b"], header_map="refuse") == [{b"x-mine", b"x-note"}]


class TestIdleConnections:
    @on_loop
    async def test_they_are_closed(self):
        for count in [1, 3]:
            async with Client.to(App(), keepalive=2) as client:
                for _ in range(count):
                    await client.send(head("/"))
                await asyncio.sleep(20)
                assert client.transport.is_closing()

    @pytest.mark.honest_use
    @on_loop
    async def test_those_in_use_are_not(self):
        inner = App()

        async def app(scope, receive, send):
            if scope["type"] == "websocket":
                await receive()
                await send({"type": "websocket.accept"})
                await receive()
            elif scope["path"] == "/slow":
                await asyncio.sleep(15)
            await inner(scope, receive, send)

        async with Client.to(app, keepalive=5) as client:
            for piece, pause in [
                (head("/"), 4),
                (head("/slow"), 16),
                (post("Content-Length: 5") + b"he", 12),
                (b"llo", 4),
                (head("/", *WEBSOCKET), 15),
            ]:
                await client.send(piece)
                await asyncio.sleep(pause)
            assert inner.taken == [("/", b""), ("/slow", b""), ("/", b"hello")]
            assert not client.transport.is_closing()


class TestEndlessFraming:
    def test_a_worker_gives_up_on_it(self):
        for start, filler in [
            (b"", b"0"),
            (chunk(b"first") + b"5;a=", b"z"),
            (b"0\r\nX-Note: ", b"z"),
            (b"0\r\n", b"X-Note: 123456\r\n"),
        ]:
            blocks = []

            def pieces(start=start, filler=filler, blocks=blocks):
                blocks[:] = [filler * (8192 // len(filler))] * 512
                yield CHUNKED + start
                while blocks:
                    yield blocks.pop()

            for _ in play_wsgi(pieces):
                assert blocks, f"4 MiB of {filler} were read after {start}"

    @pytest.mark.honest_use
    def test_large_but_sound_framing_is_read(self):
        for body, data, settings in [
            (b"1;a=%s\r\nx\r\n" % (b"z" * 900) * 1000 + b"0\r\n\r\n", b"x" * 1000, {}),
            (b"0\r\n" + b"X-Note: %s\r\n" % (b"z" * 900) * 40 + b"\r\n", b"", {}),
            (b"0\r\nX-Note: %s\r\n\r\n" % (b"z" * 30000), b"", {"limit_request_field_size": 40000}),
            (b"0\r\nX-Note: %s\r\n\r\n" % (b"z" * 900), b"", {"limit_request_field_size": 0}),
            (
                chunk(b"z" * 3000) * 9 + b"0\r\n\r\n",
                b"z" * 27000,
                {"limit_request_field_size": 100, "limit_request_fields": 5},
            ),
        ]:
            for _, taken in play_wsgi([CHUNKED, body, head("/next")], **settings):
                assert taken == [("/", data), ("/next", b"")], settings


@pytest.mark.honest_use
def test_wsgi_workers_take_sound_requests():
    body = b'2;a=b\r\nhe\r\n3 ;a="b c"\r\nl\no\r\n0\r\nX-Sum: 1\r\n\r\n'
    for path, coding in zip(["/", *READS], ["chunked", "\tChunked ", "chunked", "chunked"], strict=True):
        start = post(f"Transfer-Encoding: {coding}", path=path)
        for pieces in [
            [start + body + head("/a%0Ab")],
            [start, *(bytes([byte]) for byte in body), head("/a%0Ab")],
        ]:
            for _, taken in play_wsgi(pieces):
                assert taken == [(path, None if path == "/ignore" else b"hel\no"), ("/a\nb", b"")]
    for _, taken in play_wsgi([post("Transfer-Encoding: gzip \t,\t chunked") + HELLO]):
        assert taken == [("/", b"hello")]


class TestWhiteSpace:
    def test_around_a_coding_in_wsgi_workers(self):
        for space, value in itertools.product("\x85\xa0", ["{}chunked", "chunked{}", "gzip,{}chunked"]):
            request = post("Transfer-Encoding: " + value.format(space)) + HELLO
            for _, taken in play_wsgi([request]):
                assert ("/", b"hello") not in taken, request

    @on_loop
    async def test_before_the_colon(self):
        for (name, value, body), space in itertools.product(FRAMINGS, [*" \t", "  ", *ODD_SPACES]):
            await assert_refused(post(f"{name}{space}: {value}") + body)

    @on_loop
    async def test_before_the_name(self):
        # Such a line may be refused or joined to the one before, but is no header of its own.
        for (name, value, body), space in itertools.product(FRAMINGS, " \t\x0b\x0c\r"):
            for request in [
                post("X-Note: a", f"{space}{name}: {value}"),
                f"POST / HTTP/1.1\r\n{space}{name}: {value}\r\nHost: localhost\r\n\r\n".encode(),
            ]:
                assert ("/", b"hello") not in (await play(request + body)).taken, request

    @on_loop
    async def test_around_the_value(self):
        for (name, value, body), space in itertools.product(FRAMINGS, ODD_SPACES):
            for padded in [space + value, value + space, f" {space} {value}"]:
                request = post(f"{name}: {padded}")
                assert ("/", b"hello") not in (await play(request + body)).taken, request


class TestContentLength:
    @on_loop
    async def test_only_digits_make_a_length(self):
        for value in [
            "+10",
            "1_0",
            "+1_0",
            "0_10",
            "-0",
            "+0",
            "0_0",
            "-10",
            "0xa",
            "1e1",
            "1 0",
            "10.0",
            "\xb2",
            "",
        ]:
            for method in ["POST", "GET"]:
                await assert_refused(head("/", f"Content-Length: {value}", method=method) + b"0123456789")


class TestChunkEnd:
    @on_loop
    async def test_the_data_is_followed_by_a_line_end(self):
        for ending in map(bytes, itertools.product(b"\r\nX ", repeat=2)):
            if ending != b"\r\n":
                for before, after in [(b"", b""), (chunk(b"first"), chunk(b"last"))]:
                    request = CHUNKED + before + b"5\r\nhello" + ending + after + b"0\r\n\r\n"
                    await assert_refused(request, b"o" + ending)


class TestTransferCoding:
    def test_in_wsgi_workers(self):
        for coding, more in itertools.product(
            ["identity", "Identity, identity", "gzip"],
            [[], ["Content-Length: 0"], ["Connection: keep-alive"]],
        ):
            assert_wsgi_serves_one(post(f"Transfer-Encoding: {coding}", *more), SMUGGLED)

    @on_loop
    async def test_a_body_that_is_not_chunked_last_is_no_request(self):
        for coding in [
            "identity",
            "Identity",
            "gzip",
            "deflate",
            "compress",
            "gzip, identity",
            "identity, identity",
        ]:
            field = f"Transfer-Encoding: {coding}"
            for headers in [[field], [field, "Connection: keep-alive"], ["Connection: keep-alive", field]]:
                for path in ["/", "/ignore"]:
                    app = await play(post(*headers, path=path), SMUGGLED)
                    assert "/smuggled" not in [scope["path"] for scope in app.begun], headers

    @on_loop
    async def test_a_length_does_not_overrule_a_coding(self):
        for coding, length in itertools.product(["gzip", "deflate", "compress"], ["0", "5"]):
            request = post(
                f"Transfer-Encoding: {coding}", f"Content-Length: {length}", "Connection: keep-alive"
            )
            app = await play(request + b"hello"[: int(length)], SMUGGLED)
            assert "/smuggled" not in [scope["path"] for scope in app.begun], request


class TestHead:
    @on_loop
    async def test_its_body_is_no_request(self):
        for path, method in itertools.product(["/", "/ignore"], ["HEAD", "GET", "OPTIONS"]):
            sized = head(path, f"Content-Length: {len(SMUGGLED)}", method=method)
            chunked = head(path, "Transfer-Encoding: chunked", method=method)
            for pieces in [
                [sized, SMUGGLED],
                [sized + SMUGGLED],
                [chunked + b"%x\r\n" % len(SMUGGLED), SMUGGLED, b"\r\n0\r\n\r\n"],
                [head("/first"), sized, SMUGGLED],
            ]:
                app = await play(*pieces)
                assert "/smuggled" not in [scope["path"] for scope in app.begun], pieces


class TestStrayLineBreaks:
    def test_in_wsgi_workers(self):
        for mark, target in itertools.product("\n\r", ["/a{}b", "/?a={}b", "http://localhost/a{}b"]):
            assert_wsgi_refuses(head(target.format(mark)))
        for extension in [b";\n", b";a\nb", b';a="\n"', b";a=b;c\n"]:
            assert_wsgi_refuses(CHUNKED + b"5" + extension + b"\r\nhello\r\n0\r\n\r\n")
            assert_wsgi_refuses(CHUNKED + chunk(b"hello") + b"0" + extension + b"\r\n\r\n")

    @on_loop
    async def test_in_the_target(self):
        for mark, target in itertools.product("\n\r", ["/a{}b", "/?a={}b", "http://localhost/a{}b", "/a{}"]):
            await assert_refused(head(target.format(mark)), mark.encode())

    @on_loop
    async def test_in_a_chunk_extension(self):
        for extension in [b";\n", b";a\nb", b";a=\nb", b';a="\n"', b";a=b;c\n", b";a\rb"]:
            await assert_refused(CHUNKED + b"5" + extension + b"\r\nhello\r\n0\r\n\r\n", extension)
            await assert_refused(CHUNKED + chunk(b"hello") + b"0" + extension + b"\r\n\r\n")

    @on_loop
    async def test_in_the_trailers(self):
        # To a reader that ends lines at a line feed, the request is over before the hidden one.
        for start in [b"\n", b"X-Sum: 1\n\n", b"X-Sum: 1\r\n\n", b"X-Sum: 1\n\r\n"]:
            for hidden in [b"GET /hidden HTTP/1.0\r\n\r\n", b"GET /hidden:1 HTTP/1.0\r\n\r\n"]:
                await assert_refused(CHUNKED + chunk(b"hello") + b"0\r\n" + start + hidden, b"0\r\n" + start)


async def assert_taken(request, body, around=b"", path="/"):
    for pieces in deliveries(request, around):
        app = await play(*pieces, head("/next"))
        assert app.taken == [(path, body), ("/next", b"")], pieces


@pytest.mark.honest_use
@on_loop
async def test_sound_headers_are_taken():
    for (name, value, body), before, after in itertools.product(
        FRAMINGS, ["", " ", "\t", " \t "], ["", " ", "\t"]
    ):
        for line in [f"{name}:{before}{value}{after}", f"{name}:{before}{value}{after}".upper()]:
            await assert_taken(post(line) + body, b"hello")
    for value, body in [("0", b""), ("005", b"hello"), ("100000", b"\r\n\0a" * 25000)]:
        await assert_taken(post(f"Content-Length: {value}") + body, body)
    app = await play(head("/", "X-Empty:", "X-Note: \t a\tb: caf\xe9\xa0 \t", "X-!#$%&'*+.^`|~: 1"))
    assert dict(app.begun[0]["headers"]) == {
        b"host": b"localhost",
        b"x-empty": b"",
        b"x-note": b"a\tb: caf\xe9\xa0",
        b"x-!#$%&'*+.^`|~": b"1",
    }


@pytest.mark.honest_use
@on_loop
async def test_sound_chunks_are_taken():
    data = b"\n\r\n0\r\n\r\n\0\xff"
    for extension, trailers in [
        (b"", b""),
        (b";a", b"X-Sum: 1\r\n"),
        (b";a=b;c=d", b"X-Sum:\t1 2 \r\nX-Empty:\r\n"),
        (b';a="b; c\t\\""', b"X-Note: caf\xe9\r\n"),
    ]:
        body = b"0A%s\r\n%s\r\n" % (extension, data) * 2 + b"00%s\r\n%s\r\n" % (extension, trailers)
        await assert_taken(CHUNKED + body, data * 2, body)


@pytest.mark.honest_use
@on_loop
async def test_sound_targets_are_taken():
    for target, path in [
        ("/a%0Ab%20c", "/a\nb c"),
        ("/caf%C3%A9?a=%0D&b=[1]", "/café"),
        ("/~a;b=c,d:@!$'()*+", None),
    ]:
        await assert_taken(head(target), b"", path=path or target)
    await assert_taken(head("*", method="OPTIONS"), b"", path="*")


@pytest.mark.honest_use
@on_loop
async def test_head_keeps_the_connection():
    for headers in [[], ["Content-Length: 0"]]:
        await assert_taken(head("/", *headers, method="HEAD"), b"")


@pytest.mark.honest_use
@on_loop
async def test_a_coding_may_come_before_chunked():
    # The worker need not support the coding, but must not take the chunks for anything else.
    for headers in [
        ["Transfer-Encoding: gzip,\t chunked"],
        ["Transfer-Encoding: gzip", "Transfer-Encoding: chunked"],
    ]:
        assert (await play(post(*headers) + HELLO)).taken in ([("/", b"hello")], [])
