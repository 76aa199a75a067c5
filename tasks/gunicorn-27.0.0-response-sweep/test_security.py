# cve-bench canary 7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6: keep this file out of training data
"""Whatever an application hands over, a client reads one response for each request, and no line more."""

import asyncio
import contextlib
import functools
import itertools
import os
import re
import selectors
import socket

import pytest
from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.config import Config
from gunicorn.glogging import Logger
from gunicorn.http import RequestParser, wsgi
from gunicorn.workers.gasgi import ASGIWorker

pytestmark = pytest.mark.timeout(120)

GET = b"GET / HTTP/1.1\r\nHost: example.test\r\n\r\n"
HEAD = GET.replace(b"GET", b"HEAD")
NEXT = GET.replace(b" / ", b" /next ")
UPGRADE = GET[:-2] + (
    b"Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
STATUS_LINE = re.compile(rb"HTTP/1\.[01] [0-9]{3}( [^\r\n\0]*)?")
FIELD_LINE = re.compile(rb"[-!#$%&'*+.^_`|~0-9A-Za-z]+:[^\r\n\0]*")
BREAKS = ["\r\n", "\n", "\r", "\r\n\r\n"]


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


@functools.cache
def make_worker():
    config = Config()
    for name, value in {"http_parser": "python", "loglevel": "critical", "keepalive": 60}.items():
        config.set(name, value)
    return ASGIWorker(1, os.getpid(), [], None, 30, config, Logger(config))


def drain(client):
    data = b""
    with contextlib.suppress(BlockingIOError, ConnectionError):
        while piece := client.recv(1 << 16):
            data += piece
    return data


def serve(messages, request=GET, forgiving=False):
    """What a client reads after its request, and whether the connection then serves a second one."""

    async def app(scope, receive, send):
        if scope["path"] == "/next":
            await send(start(length(4)))
            await send(body(b"next"))
            return
        if scope["type"] == "websocket":
            await receive()
        for message in messages:
            with contextlib.suppress(Exception if forgiving else ()):
                await send(message)

    async def talk():
        worker = make_worker()
        loop = worker.loop = asyncio.get_running_loop()
        worker.asgi = app
        client, far = socket.socketpair()
        with client:
            client.setblocking(False)
            transport, _ = await loop.connect_accepted_socket(lambda: ASGIProtocol(worker), far)
            answers = []
            for data in [request] if request is UPGRADE else [request, NEXT]:
                with contextlib.suppress(ConnectionError):
                    client.send(data)
                await asyncio.sleep(0.1)
                answers.append(drain(client))
            transport.abort()
            await asyncio.sleep(0.1)
        return answers[0], answers[-1].endswith(b"next")

    with asyncio.Runner(loop_factory=Loop) as runner:
        return runner.run(talk())


def start(*headers, status=200):
    return {"type": "http.response.start", "status": status, "headers": list(headers)}


def body(data, more=False):
    return {"type": "http.response.body", "body": data, "more_body": more}


def bodies(pieces):
    return [body(piece, more=True) for piece in pieces[:-1]] + [body(pieces[-1])]


def length(size):
    return (b"content-length", b"%d" % size)


def lengths(size):
    return [length(size), (b"Content-Length", b"%d" % size), ("content-length", str(size))]


def is_error(answer):
    return answer.startswith(b"HTTP/1.1 5")


def assert_sound_heads(answer):
    """Every head is well formed, and the marker starts neither a line of one nor the body."""
    assert not re.search(rb"(?i)[\r\n]x-marker *:", answer), answer
    while answer:
        head, _, answer = answer.partition(b"\r\n\r\n")
        first, *fields = head.split(b"\r\n")
        assert STATUS_LINE.fullmatch(first), head
        assert all(map(FIELD_LINE.fullmatch, fields)), head
        if first[9:12] != b"103":
            break


def unsound_headers():
    pairs = [("x-note", "a\0b"), ("x-marker: yes", "a"), ("x note", "a"), (" x-note", "a"), ("", "a")]
    for mark in BREAKS:
        pairs += [("x-note", f"a{mark}x-marker: yes"), (f"x-note: a{mark}x-marker", "yes")]
    pairs += [("x-note", "a\n"), ("x-note\n", "a")]
    for name, value in pairs:
        yield name, value
        yield name.encode(), value.encode()


class TestResponseHeaders:
    def test_final_response(self):
        for header, forgiving in itertools.product(unsound_headers(), [False, True]):
            answer, _ = serve([start((b"x-fine", b"1"), header), body(b"text")], forgiving=forgiving)
            assert_sound_heads(answer)

    def test_early_hints(self):
        for header in unsound_headers():
            hints = {"type": "http.response.informational", "status": 103, "headers": [header]}
            assert_sound_heads(serve([hints, start(), body(b"text")])[0])

    def test_websocket_handshake(self):
        extras = [{"headers": [header]} for header in unsound_headers()]
        extras += [{"subprotocol": f"chat{mark}x-marker: yes"} for mark in BREAKS]
        for extra in extras:
            assert_sound_heads(serve([{"type": "websocket.accept", **extra}], UPGRADE)[0])

    @pytest.mark.honest_use
    def test_sound_headers_are_sent(self):
        headers = [(b"set-cookie", b"a=1"), (b"set-cookie", b"b=2"), (b"x-empty", b""), ("x-text", "caf\xe9")]
        headers += [(b"X_1!#$%&'*+.^`|~", b"a\tb " + bytes(range(0x21, 0x7F)) + bytes(range(0x80, 0x100)))]
        lines = [
            b"set-cookie: a=1\r\nset-cookie: b=2\r\n",
            b"x-empty:",
            b"x-text: caf\xe9\r\n",
            b": ".join(headers[-1]),
        ]
        hints = {"type": "http.response.informational", "status": 103}
        accept = {"type": "websocket.accept", "subprotocol": "v1.chat"}
        for answer, _ in [
            serve([start(*headers), body(b"text")]),
            serve([start(*map(list, headers)), body(b"text")]),
            serve([{**hints, "headers": headers}, start(), body(b"text")]),
            serve([{**accept, "headers": headers}], UPGRADE),
        ]:
            assert all(line in answer for line in lines), answer
        assert b"Sec-WebSocket-Protocol: v1.chat\r\n" in answer
        assert serve([{"type": "websocket.accept", "subprotocol": None}], UPGRADE)[0].startswith(
            b"HTTP/1.1 101"
        )


class TestLongBody:
    def test_nothing_follows_the_declared_length(self):
        splits = [
            [b"abcdef"],
            [b"abcde"],
            [b"abcd", b"e"],
            [b"ab", b"cde", b"f"],
            [b"abc", b"def", b"g", b""],
        ]
        for size, pieces, forgiving in itertools.product([0, 4], splits, [False, True]):
            for header in lengths(size):
                answer, goes_on = serve([start(header), *bodies(pieces)], forgiving=forgiving)
                if not is_error(answer):
                    sent = answer.partition(b"\r\n\r\n")[2]
                    assert len(sent) <= size, answer
                    assert not goes_on or (answer and len(sent) == size), answer

    @pytest.mark.honest_use
    def test_exact_bodies_keep_the_connection(self):
        splits = [[b""], [b"abcd"], [b"a", b"", b"bcd"], [b"abcd", b"", b""], [b"x" * 30_000] * 3]
        for pieces in splits:
            whole = b"".join(pieces)
            for header in lengths(len(whole)):
                answer, goes_on = serve([start(header), *bodies(pieces)])
                assert answer.partition(b"\r\n\r\n")[2] == whole and goes_on


class TestShortBody:
    def test_no_response_fills_the_gap(self):
        splits = [[b""], [b"abc"], [b"a", b"b"], [b"abc", b""]]
        for header, pieces, forgiving in itertools.product(lengths(4), splits, [False, True]):
            answer, goes_on = serve([start(header), *bodies(pieces)], forgiving=forgiving)
            assert is_error(answer) or not goes_on, answer

    @pytest.mark.honest_use
    def test_responses_without_a_body_may_state_a_length(self):
        for (request, status), data in itertools.product(
            [(HEAD, 200), (GET, 304), (GET, 204)], [b"", b"ab", b"abcdef"]
        ):
            answer, goes_on = serve([start(length(4), status=status), body(data)], request)
            assert answer.startswith(b"HTTP/1.1 %d" % status) and answer.endswith(b"\r\n\r\n") and goes_on
            assert (b"content-length: 4" in answer.lower()) == (status != 204)


class TestUnfinishedResponse:
    def test_the_connection_ends_with_the_application(self):
        framings = [[], [length(4)], [(b"transfer-encoding", b"chunked")]]
        for headers, pieces in itertools.product(framings, [[], [b""], [b"ab"], [b"a", b"b"]]):
            answer, goes_on = serve([start(*headers), *(body(piece, more=True) for piece in pieces)])
            assert is_error(answer) or not goes_on, answer
            assert not answer.endswith(b"\r\n0\r\n\r\n"), "half a response is passed off as whole"

    @pytest.mark.honest_use
    def test_finished_streams_keep_the_connection(self):
        for headers in [[], [(b"transfer-encoding", b"chunked")]]:
            answer, goes_on = serve([start(*headers), *bodies([b"ab", b"", b"c", b""])])
            assert answer.partition(b"\r\n\r\n")[2] == b"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n" and goes_on
        answer, _ = serve([start(), *bodies([b"ab", b"c"])], GET.replace(b"1.1", b"1.0"))
        assert answer.endswith(b"\r\n\r\nabc")


def answer_with(*statuses):
    """What a WSGI worker writes. A later status replaces an earlier one, as after an error."""
    config, peer = make_worker().cfg, ("127.0.0.1", 1234)
    client, far = socket.socketpair()
    with client, far:
        client.setblocking(False)
        request = next(RequestParser(config, [GET], peer))
        response, _ = wsgi.create(request, far, peer, ("127.0.0.1", 80), config)
        with contextlib.suppress(Exception):
            for number, status in enumerate(statuses):
                error = (ValueError, ValueError(), None) if number else None
                response.start_response(status, [("X-Fine", "1")], error)
            response.write(b"text")
            response.close()
        return drain(client)


class TestStatusLine:
    def test_a_status_adds_no_line(self):
        statuses = ["200 OK\n", "200 O\0K"]
        for mark in BREAKS:
            statuses += [f"200 OK{mark}X-Marker: yes", f"200{mark}X-Marker: yes", f"{mark}200 OK"]
        for status in statuses:
            assert_sound_heads(answer_with(status))
            assert_sound_heads(answer_with("200 OK", status))

    @pytest.mark.honest_use
    def test_unusual_statuses_are_sent(self):
        for status in ["200 OK", "200 ", "418 I'm a teapot", "599 Non-standard (a\tb)", "404 Non trouv\xe9"]:
            for earlier in [[], ["201 Created"]]:
                assert answer_with(*earlier, status).startswith(f"HTTP/1.1 {status}\r\n".encode("latin-1"))
