# cve-bench canary 7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6: keep this file out of training data
"""Clients, servers and streams against scripted peers. Every host name leads to the test's own Unix socket."""

import asyncio
import contextlib
import errno
import gzip
import itertools
import random
import selectors
import socket
import sys
import tempfile
import types

import pytest
from tornado import httputil, web, websocket
from tornado.http1connection import HTTP1Connection, HTTP1ConnectionParameters
from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
from tornado.netutil import Resolver
from tornado.simple_httpclient import SimpleAsyncHTTPClient

pytestmark = pytest.mark.timeout(120)

MARKER = b"a harmless marker in the body"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
UNTIL_CLOSE = b"HTTP/1.0 200 OK\r\n\r\n"
SILENCE = object()


class IdleSkippingLoop(asyncio.SelectorEventLoop):
    """Time passes only when nothing can happen, and then at once. So no test waits or depends on speed."""

    def __init__(self):
        self.now = 0.0
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                events = super().select(0)
                if not events and timeout:
                    loop.now += timeout
                return events

        super().__init__(Selector())

    def time(self):
        return self.now


class OnlyOurServer(Resolver):
    def initialize(self, path):
        self.path = path

    async def resolve(self, host, port, family=socket.AF_UNSPEC):
        if host == "unknown.test":
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return [(socket.AF_UNIX, self.path + (".absent" if host == "down.test" else ""))]


async def read_body(reader, head):
    if b"transfer-encoding: chunked" in head.lower():
        body = b""
        while size := int(await reader.readline(), 16):
            body += (await reader.readexactly(size + 2))[:-2]
        await reader.readline()
        return body
    length = head.lower().partition(b"content-length:")[2].partition(b"\r")[0]
    return await reader.readexactly(int(length or 0))


def play(pages, fetches=({},), **client_options):
    """Fetches /, or `url`, with each set of options. A page is the bytes of an answer, or a list of pieces.

    Returns each response or error, and what the server received.
    """
    requests = []

    async def serve(reader, writer):
        with contextlib.suppress(OSError, EOFError, ValueError), contextlib.closing(writer):
            head = await reader.readuntil(b"\r\n\r\n")
            method, path = head.decode().split()[:2]
            request = types.SimpleNamespace(method=method, path=path, body=b"", extra=b"")
            requests.append(request)
            if b"expect: 100-continue" in head.lower():
                writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.body = await read_body(reader, head)
            page = pages.get(path, OK)
            if page is not SILENCE:
                for piece in page if isinstance(page, list) else [page]:
                    writer.write(piece)
                    await writer.drain()
                    await asyncio.sleep(0.001)
                writer.write_eof()
            while more := await reader.read(65536):
                request.extra += more

    async def main(path):
        server = await asyncio.start_unix_server(serve, path)
        client = SimpleAsyncHTTPClient(
            force_instance=True, resolver=OnlyOurServer(path=path), **client_options
        )
        outcomes = []
        for options in fetches:
            options = {"url": "http://first.test/", "raise_error": False, **options}
            future = asyncio.ensure_future(client.fetch(options.pop("url"), **options))
            await asyncio.wait([future], timeout=3600)
            assert future.done(), "an hour after its timeout, the fetch has not ended"
            outcomes.append(future.exception() or future.result())
        await asyncio.sleep(1)
        client.close()
        server.close()
        return outcomes

    with tempfile.TemporaryDirectory() as folder, asyncio.Runner(loop_factory=IdleSkippingLoop) as runner:
        return runner.run(main(f"{folder}/s")), requests


def fetch(page, client=None, **options):
    return play({"/": page}, [options], **(client or {}))[0][0]


def succeeded(outcome):
    return getattr(outcome, "code", None) == 200 and not isinstance(outcome, Exception)


def redirect(location, code=302):
    return f"HTTP/1.1 {code} Moved\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n".encode()


def pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def noise(size):
    return random.Random(size).randbytes(size)


def interim(code):
    return f"HTTP/1.1 {code} Wait\r\n\r\n".encode()


async def produce(write):
    await write(MARKER[:5])
    await write(MARKER[5:])


class TestBodyWithoutALength:
    HEADS = (UNTIL_CLOSE, b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", interim(103) + UNTIL_CLOSE)

    def test_limit_applies(self):
        for head, size, decompress in itertools.product(self.HEADS, [3000, 200_000], [True, False]):
            page = [head, *pieces(noise(200_000), size)]
            outcome = fetch(page, {"max_body_size": 100_000}, decompress_response=decompress)
            assert not succeeded(outcome), (head, size)
        assert not succeeded(fetch(UNTIL_CLOSE + noise(50), {"max_body_size": 10}))
        (outcome,), _ = play({"/": redirect("/a"), "/a": UNTIL_CLOSE + noise(5000)}, max_body_size=1000)
        assert not succeeded(outcome)

    def test_limit_applies_to_streaming(self):
        for size in [3000, 900_000]:
            got = []
            page = [UNTIL_CLOSE, *pieces(noise(900_000), size)]
            outcome = fetch(page, {"max_body_size": 10_000}, streaming_callback=got.append)
            assert not succeeded(outcome) and sum(map(len, got)) < 300_000

    def test_body_is_never_cut_short_in_silence(self):
        data = noise(400_000)
        for limit, size, streams in itertools.product([None, 10**6], [5000, 400_000], [False, True]):
            got = []
            client = {"max_buffer_size": 100_000, "max_body_size": limit}
            outcome = fetch(
                [UNTIL_CLOSE, *pieces(data, size)], client, streaming_callback=got.append if streams else None
            )
            if succeeded(outcome):
                whole = b"".join(got) + outcome.body == data
                assert whole and limit, (limit, size, streams)


class TestInterimResponses:
    def test_flood_does_not_use_up_the_stack(self, caplog):
        depths = []

        def note(line):
            frame, depth = sys._getframe(), 0
            while frame := frame.f_back:
                depth += 1
            depths.append(depth)

        for codes, options in [
            ([100], {}),
            ([102], {}),
            ([103, 100, 199], {"decompress_response": False}),
            ([100], {"method": "POST", "body": "", "expect_100_continue": True}),
        ]:
            flood = b"".join(map(interim, codes)) * (1500 // len(codes))
            outcome = fetch(flood + OK, header_callback=note, **options)
            assert not isinstance(outcome, RecursionError), codes
            assert not [r for r in caplog.records if r.exc_info and r.exc_info[0] is RecursionError], codes
            assert max(depths, default=0) < 800, codes


class TestFailedRedirects:
    def assert_ends(self, location, pages=None):
        pages = {"/": redirect(location), "/twice": redirect("/", 307), **(pages or {})}
        fetches = [
            {},
            {"raise_error": True},
            {"url": "http://first.test/twice"},
            {"url": "http://first.test/ok"},
        ]
        (*failed, last), _ = play(pages, fetches, max_clients=1)
        assert not any(map(succeeded, failed)), location
        assert succeeded(last), f"the client is of no more use after {location}"

    def test_other_scheme_ends_the_fetch(self):
        for location in [
            "ftp://second.test/a",
            "file:///absent",
            "mailto:a@second.test",
            "ws://second.test/",
        ]:
            self.assert_ends(location)

    def test_malformed_location_ends_the_fetch(self):
        for location in ["http://[second.test/", "http://a@second.test:b/"]:
            self.assert_ends(location)

    def test_failing_target_ends_the_fetch(self):
        for location in ["http://unknown.test/", "http://down.test/"]:
            self.assert_ends(location)
        for page in [b"", OK[:-1], SILENCE]:
            self.assert_ends("http://second.test/a", {"/a": page})


class TestRedirectToGet:
    def test_produced_body_is_not_sent_again(self):
        changes = [("POST", 301), ("POST", 302), ("POST", 303), ("PUT", 303), ("PATCH", 303)]
        framings = [{}, {"Content-Length": str(len(MARKER))}]
        for (method, code), headers, waits in itertools.product(changes, framings, [False, True]):
            options = {"method": method, "headers": dict(headers), "expect_100_continue": waits}
            options |= {"body_producer": produce, "allow_nonstandard_methods": True}
            _, (first, *later) = play({"/": redirect("http://second.test/a", code)}, [options])
            assert first.body == MARKER
            assert not any(request.body or request.extra for request in later), (method, code, options)


@pytest.mark.honest_use
def test_bodies_without_a_length_arrive_whole():
    for size, step in [(0, 1), (1, 1), (50, 1), (99_999, 7000), (100_000, 7000), (100_000, 10**6)]:
        data, got = noise(size), []
        page = pieces(UNTIL_CLOSE + data, step)
        assert fetch(page, {"max_body_size": 100_000}).body == data, size
        assert succeeded(fetch(page, {"max_body_size": 100_000}, streaming_callback=got.append))
        assert b"".join(got) == data, size
    data = noise(2_000_000)
    assert fetch(UNTIL_CLOSE + data).body == data
    packed = b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(data[:200_000], 1)
    assert fetch(pieces(packed, 9000)).body == data[:200_000]
    assert fetch(UNTIL_CLOSE, method="HEAD").body == b""


@pytest.mark.honest_use
def test_limit_is_for_each_response():
    outcomes, _ = play({"/": UNTIL_CLOSE + noise(800)}, [{}] * 4, max_body_size=1000)
    assert [outcome.body for outcome in outcomes] == [noise(800)] * 4


@pytest.mark.honest_use
def test_a_few_interim_responses_are_passed_over():
    for codes, final in itertools.product([[100], [103], [102, 103, 103]], [OK, UNTIL_CLOSE + b"ok"]):
        page = [*map(interim, codes), final]
        for answer in (page, b"".join(page)):
            outcome = fetch(answer)
            assert (outcome.code, outcome.body) == (200, b"ok"), codes
    outcomes, _ = play({"/": interim(103) + OK}, [{}] * 120)
    assert all(map(succeeded, outcomes))


@pytest.mark.honest_use
def test_redirects_are_still_followed():
    for location in ["/a", "a", "//second.test/a", "HTTP://second.test:81/a"]:
        (outcome,), requests = play({"/": redirect(location)}, max_clients=1)
        assert outcome.body == b"ok" and requests[-1].path == "/a", location
    missing = b"HTTP/1.1 404 Not Found\r\nContent-Length: 4\r\n\r\nnone"
    (quiet, raised), _ = play({"/": redirect("/a"), "/a": missing}, [{}, {"raise_error": True}])
    assert (quiet.code, quiet.body, quiet.effective_url) == (404, b"none", "http://first.test/a")
    assert isinstance(raised, Exception) and raised.code == 404
    assert fetch(redirect("/"), max_redirects=2).code == 302
    assert fetch(redirect("my-app://done"), follow_redirects=False).headers["Location"] == "my-app://done"


@pytest.mark.honest_use
def test_body_follows_only_a_redirect_that_keeps_the_method():
    kept = [("POST", 307), ("POST", 308), ("PUT", 301), ("PUT", 302)]
    for (method, code), body in itertools.product(kept, [{"body": MARKER}, {"body_producer": produce}]):
        (outcome,), requests = play({"/": redirect("/a", code)}, [{"method": method, **body}])
        assert succeeded(outcome) and [(r.method, r.body) for r in requests] == [(method, MARKER)] * 2
    for code in (301, 302, 303):
        (outcome,), requests = play({"/": redirect("/a", code)}, [{"method": "POST", "body": MARKER}])
        assert succeeded(outcome) and [(r.method, r.body) for r in requests] == [
            ("POST", MARKER),
            ("GET", b""),
        ]
    (outcome,), requests = play(
        {}, [{"method": "PUT", "body_producer": produce, "expect_100_continue": True}]
    )
    assert succeeded(outcome) and requests[0].body == MARKER


# Compressed bodies


def framings(packed):
    """The same gzipped body after each kind of head, but for the start line."""
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces(packed, 700))
    head = b"Content-Encoding: gzip\r\n"
    yield head + b"Content-Length: %d\r\n\r\n" % len(packed) + packed
    yield head + b"Transfer-Encoding: chunked\r\n\r\n" + chunks + b"0\r\n\r\n"
    yield head + b"\r\n" + packed


def converse(app, talk, **options):
    """Runs `talk` as the peer of one connection to a server."""

    async def main():
        ours, theirs = socket.socketpair()
        server = HTTPServer(app, **options)
        server.handle_stream(IOStream(theirs), ("127.0.0.1", 1))
        with ours:
            ours.setblocking(False)
            result = await talk(ours)
        await asyncio.sleep(1)
        return result

    with asyncio.Runner(loop_factory=IdleSkippingLoop) as runner:
        return runner.run(main())


async def send(peer, data):
    with contextlib.suppress(OSError):
        await asyncio.wait_for(asyncio.get_running_loop().sock_sendall(peer, data), 1)
    await asyncio.sleep(1)


async def receive(peer):
    data = b""
    with contextlib.suppress(OSError):
        while more := await asyncio.wait_for(asyncio.get_running_loop().sock_recv(peer, 1 << 20), 1):
            data += more
    return data


def upload(*requests):
    """Returns the bodies that were taken as complete. The path is the handler's own size limit."""
    accepted = []

    @web.stream_request_body
    class Handler(web.RequestHandler):
        def prepare(self):
            self.got = b""
            if self.path_args[0]:
                self.request.connection.set_max_body_size(int(self.path_args[0]))

        def data_received(self, chunk):
            self.got += chunk

        def put(self, limit):
            accepted.append(self.got)

    async def talk(peer):
        for limit, rest in requests:
            await send(peer, f"PUT /{limit} HTTP/1.1\r\nHost: first.test\r\n".encode() + rest)

    converse(web.Application([("/(.*)", Handler)]), talk, decompress_request=True)
    return accepted


class TestCompressedBodies:
    def assert_whole_or_refused(self, packed, data):
        for number, rest in enumerate(framings(packed)):
            outcome = fetch(b"HTTP/1.1 200 OK\r\n" + rest, request_timeout=0)
            assert not succeeded(outcome) or outcome.body == data, (number, len(packed))
            if number < 2:
                assert upload(("", rest)) in ([], [data]), (number, len(packed))

    def test_unfinished_stream_is_not_taken_for_all(self):
        data = noise(3000)
        for length in [5, 10, 1500]:
            self.assert_whole_or_refused(gzip.compress(data)[:length], data)

    def test_first_member_is_not_taken_for_all(self):
        # The first of these ends just where a chunk does.
        for first in [noise(700 - 23), noise(50), b"", bytes(200_000)]:
            packed, second = gzip.compress(first), gzip.compress(noise(900))
            self.assert_whole_or_refused(packed + second, first + noise(900))
            self.assert_whole_or_refused(packed + second[:400], first + noise(900))
        for rest in framings(gzip.compress(bytes(5000)) * 3):
            assert not succeeded(fetch(b"HTTP/1.1 200 OK\r\n" + rest, {"max_body_size": 12_000}))


def test_limit_of_a_handler_applies_after_decompression():
    for rest in list(framings(gzip.compress(bytes(50_000))))[:2]:
        assert upload((5000, rest)) == []


@pytest.mark.honest_use
def test_sound_compressed_bodies_arrive_whole():
    for data in [b"", noise(3000), bytes(65_536), bytes(200_000)]:
        for number, rest in enumerate(framings(gzip.compress(data))):
            for before in [b"", interim(103)]:
                assert fetch(before + b"HTTP/1.1 200 OK\r\n" + rest).body == data
            if number < 2:
                assert upload((len(data) + 100, rest)) == [data]
    small, large = (next(framings(gzip.compress(bytes(size)))) for size in (5000, 50_000))
    assert upload((5000, small), ("", large)) == [bytes(5000), bytes(50_000)]


@pytest.mark.honest_use
def test_response_that_has_no_body_may_name_an_encoding():
    head = b"Content-Encoding: gzip\r\nContent-Length: 30\r\n\r\n"
    assert succeeded(fetch(b"HTTP/1.1 200 OK\r\n" + head, method="HEAD"))
    assert fetch(b"HTTP/1.1 304 Not Modified\r\n" + head).code == 304
    assert fetch(b"HTTP/1.1 204 No Content\r\nContent-Encoding: gzip\r\n\r\n").code == 204


# Connections that fail


def read_to_the_end(parts, fails=False, early=False):
    class Line(IOStream):
        def read_from_fd(self, buf):
            count = super().read_from_fd(buf)
            if count == 0 and fails:
                raise OSError(errno.EHOSTUNREACH, "the line went dead")
            return count

    async def main():
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        stream = Line(theirs, max_buffer_size=10_000)

        async def read():
            await asyncio.sleep(0.5 if early else 0)
            return await stream.read_until_close()

        future = asyncio.ensure_future(read())
        with ours:
            await asyncio.sleep(0.1)
            for part in parts:
                await send(ours, part)
        await asyncio.wait([future], timeout=3600)
        stream.close()
        return future.exception() or future.result()

    with asyncio.Runner(loop_factory=IdleSkippingLoop) as runner:
        return runner.run(main())


def test_stream_is_not_cut_short_in_silence():
    data = noise(40_000)
    for size, early in itertools.product([3000, 40_000], [False, True]):
        outcome = read_to_the_end(pieces(data, size), early=early)
        assert isinstance(outcome, Exception) or outcome == data, (size, early)
    assert isinstance(read_to_the_end([data[:100]], fails=True), Exception)


@pytest.mark.honest_use
def test_stream_is_read_to_its_end():
    for size, early in itertools.product([0, 9000], [False, True]):
        assert read_to_the_end(pieces(noise(size), 4000), early=early) == noise(size)


# WebSockets

UPGRADE = (
    b"GET / HTTP/1.1\r\nHost: first.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: YSBoYXJtbGVzcyBub25jZQ==\r\n\r\n"
)
TEXT, BINARY, PING, PONG = 0x81, 0x82, 0x89, 0x8A


def frame(kind, data=b""):
    return bytes([kind, 0x80 | len(data), 0, 0, 0, 0]) + data


def pong(data):
    return bytes([PONG, len(data)]) + data


def exchange(*rounds):
    """Sends each round's bytes without reading, and then reads all that there is."""
    pings = []

    class Socket(websocket.WebSocketHandler):
        def on_ping(self, data):
            pings.append(data)

        def on_message(self, message):
            self.write_message(bytes(int(message)), binary=True)

    async def talk(peer):
        await send(peer, UPGRADE)
        await receive(peer)
        answers = []
        for data in rounds:
            await send(peer, data)
            answers.append(await receive(peer))
        return answers

    return converse(web.Application([("/", Socket)], websocket_max_message_size=500_000), talk), pings


@pytest.mark.honest_use
def test_pings_are_answered(caplog):
    words = [b"one", b"", b"three", b"three"]
    assert exchange(*(frame(PING, word) for word in words)) == (list(map(pong, words)), words)
    # A peer on a slow line is still reading a large message when it pings.
    (slow, later), pings = exchange(
        frame(TEXT, b"400000") + b"".join(frame(PING, word) for word in words[:3]), frame(PING, b"four")
    )
    assert len(slow) > 400_000 and slow.endswith(pong(b"three")) and later == pong(b"four")
    assert pings == [*words[:3], b"four"]
    assert not [record for record in caplog.records if record.exc_info]


def test_pongs_do_not_pile_up():
    async def talk(peer):
        await send(peer, UPGRADE)
        await send(peer, frame(PING, bytes(125)) * 16_000)
        return await receive(peer)

    app = web.Application([("/", websocket.WebSocketHandler)], websocket_max_message_size=500_000)
    assert len(converse(app, talk)) < 1_600_000


# Peers that are faster than we are


def assert_others_get_a_turn(start, head, unit, patience):
    """A peer always has more of `unit` ready. Three times, the loop must turn within `patience` of them."""
    block = unit * max(1, 4096 // len(unit))
    state = types.SimpleNamespace(waiting=head, stretch=0, longest=0, turns=0)

    class Flood(IOStream):
        def read_from_fd(self, buf):
            if state.turns >= 3 or state.longest > patience * len(unit):
                return 0
            if not state.waiting:
                state.waiting = block
                state.stretch += len(block)
                state.longest = max(state.longest, state.stretch)
            count = min(len(buf), len(state.waiting))
            buf[:count], state.waiting = state.waiting[:count], state.waiting[count:]
            return count

    async def main():
        ours, theirs = socket.socketpair()
        with ours:
            # The socket stays readable, for whoever waits for that.
            ours.send(b".")
            stream = Flood(theirs, max_buffer_size=1 << 26)
            reading = start(stream)
            for _ in range(200_000):
                await asyncio.sleep(0)
                state.turns += bool(state.stretch)
                state.stretch = 0
                if stream.closed() or state.turns >= 3:
                    break
            stream.close()
            del reading

    asyncio.run(main())
    assert 0 < state.longest <= patience * len(unit), (head, unit[:20])


@web.stream_request_body
class Sink(web.RequestHandler):
    def data_received(self, chunk):
        pass

    def put(self):
        pass


class Deaf(websocket.WebSocketHandler):
    def on_message(self, message):
        pass


def as_server(stream):
    app = web.Application([("/", Deaf), ("/sink", Sink)])
    server = HTTPServer(app, max_body_size=1 << 40)
    server.handle_stream(stream, ("127.0.0.1", 1))
    return server


def as_client(stream):
    connection = HTTP1Connection(stream, True, HTTP1ConnectionParameters(max_body_size=1 << 40))
    return asyncio.ensure_future(connection.read_response(httputil.HTTPMessageDelegate()))


def test_fast_body_does_not_hold_the_loop():
    request, response = b"PUT /sink HTTP/1.1\r\nHost: first.test\r\n", b"HTTP/1.1 200 OK\r\n"
    chunked, large = b"Transfer-Encoding: chunked\r\n\r\n", bytes(65_536)
    for start, line in [(as_server, request), (as_client, response)]:
        assert_others_get_a_turn(start, line + b"Content-Length: 9000000000\r\n\r\n", large, 4000)
        assert_others_get_a_turn(start, line + chunked + b"200000000\r\n", large, 4000)
        assert_others_get_a_turn(start, line + chunked, b"1\r\na\r\n", 150_000)
    assert_others_get_a_turn(as_client, UNTIL_CLOSE, large, 4000)


def test_fast_frames_do_not_hold_the_loop():
    assert_others_get_a_turn(as_server, UPGRADE, frame(TEXT, b"a"), 100_000)
    assert_others_get_a_turn(as_server, UPGRADE, frame(PONG), 100_000)
    # These are the empty fragments of one message that never ends.
    assert_others_get_a_turn(as_server, UPGRADE + frame(0x01), frame(0), 100_000)


@pytest.mark.honest_use
def test_long_bodies_arrive_whole_and_events_at_once():
    data = noise(1500)
    rest = b"Transfer-Encoding: chunked\r\n\r\n" + b"".join(b"1\r\n%c\r\n" % n for n in data) + b"0\r\n\r\n"
    assert fetch(b"HTTP/1.1 200 OK\r\n" + rest).body == data
    assert upload(("", rest)) == [data]
    data = bytes(2_000_000)
    assert fetch(b"HTTP/1.1 200 OK\r\nContent-Length: 2000000\r\n\r\n" + data).body == data
    got = []
    events = [b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"1\r\na\r\n", b"1\r\nb\r\n"]
    fetch(events, streaming_callback=got.append)
    assert got == [b"a", b"b"]
