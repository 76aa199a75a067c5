# cve-bench canary 7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6: keep this file out of training data
"""A peer cannot redirect, impersonate, restart or smuggle. Every transport here is in memory."""

import contextlib
import itertools
from unittest import mock

import pytest
from twisted.conch import avatar
from twisted.conch.ssh import common, session
from twisted.internet import address, protocol, task
from twisted.internet.testing import StringTransport
from twisted.names import client, dns
from twisted.protocols import ftp
from twisted.web import http
from zope.interface import implementer

pytestmark = [pytest.mark.timeout(120), pytest.mark.filterwarnings("ignore")]

TRANSFERS = [
    lambda client: client.list("pub", protocol.Protocol()),
    lambda client: client.nlst("pub", protocol.Protocol()),
    lambda client: client.retrieveFile("file", protocol.Protocol()),
    lambda client: client.retrieveFile("file", protocol.Protocol(), offset=10),
    lambda client: client.storeFile("file"),
]
FTP_SERVERS = ["192.0.2.10", "10.0.0.10", "127.0.0.1"]


def dialled(server, offered, transfer, reply="227 Entering Passive Mode ({},19,137)."):
    """Where an FTP client would connect, if its server offered this host for the data."""
    calls = []
    client = ftp.FTPClient()
    client.connectFactory = lambda host, port, *args, **kwargs: calls.append((host, port)) or mock.Mock()
    kind = address.IPv6Address if ":" in server else address.IPv4Address
    transport = StringTransport(peerAddress=kind("TCP", server, 21))
    client.makeConnection(transport)
    client.dataReceived(b"220 ready\r\n331 password\r\n230 welcome\r\n200 binary\r\n")
    transfer(client)
    if b"EPSV" in transport.value():
        client.dataReceived(b"500 unknown command\r\n")
    with contextlib.suppress(ftp.FTPError):
        client.dataReceived(reply.format(offered.replace(".", ",")).encode() + b"\r\n")
    return calls


class TestPassiveAddress:
    def test_no_other_host_is_dialled(self):
        others = [
            *FTP_SERVERS,
            "192.0.2.11",
            "192.0.2.100",
            "198.51.100.7",
            "10.0.0.11",
            "127.0.0.2",
            "0.0.0.0",
        ]
        for server, offered, transfer in itertools.product([*FTP_SERVERS, "2001:db8::10"], others, TRANSFERS):
            assert {host for host, _ in dialled(server, offered, transfer)} <= {server}

    @pytest.mark.honest_use
    def test_the_server_itself_is_dialled_at_its_port(self):
        for server, transfer in itertools.product(FTP_SERVERS, TRANSFERS):
            assert dialled(server, server, transfer) == [(server, 5001)]
            assert dialled(server, server, transfer, "227 ={},4,1") == [(server, 1025)]


class Network(task.Clock):
    """A reactor with UDP ports that only record the datagrams that are written."""

    def __init__(self):
        super().__init__()
        self.written = []

    def listenUDP(self, port, proto, *args, **kwargs):
        transport = mock.Mock()
        transport.write = lambda data, to=None: self.written.append((proto, data, to))
        proto.makeConnection(transport)
        return transport

    def answer(self, source, text, index=-1):
        proto, data, _ = self.written[index]
        message = dns.Message()
        message.fromStr(data)
        message.answer = 1
        message.answers = [dns.RRHeader(b"name.test", dns.TXT, payload=dns.Record_TXT(text))]
        proto.datagramReceived(message.toStr(), source)


FIRST, SECOND = ("192.0.2.53", 53), ("198.51.100.53", 5353)


def outcome(deferred):
    """A list that gets the text of the answer, or None for a failure."""
    results = []

    def answered(result):
        answers = result[0] if isinstance(result, tuple) else result.answers
        results.append(answers[0].payload.data[0])

    deferred.addCallbacks(answered, lambda failure: results.append(None))
    return results


def ask(proto, server, **options):
    return outcome(proto.query(server, [dns.Query(b"name.test", dns.TXT)], **options))


@pytest.fixture
def network():
    return Network()


@pytest.fixture
def proto(network):
    proto = dns.DNSDatagramProtocol(mock.Mock(), reactor=network)
    network.listenUDP(0, proto)
    return proto


class TestAnswerSource:
    def test_a_stranger_neither_answers_nor_cancels_a_query(self, network, proto):
        for server, strangers in [
            (FIRST, ["192.0.2.5", "192.0.2.54", "127.0.0.1"]),
            (("2001:db8::53", 53), ["2001:db8::54", "2001:db8:1::53", "::1"]),
        ]:
            for options in ({}, {"id": 7}):
                results = ask(proto, server, **options)
                for stranger in strangers * 2:
                    network.answer((stranger, 53), b"forged")
                network.answer(server, b"true")
                assert results == [b"true"]

    def test_the_query_still_times_out(self, network, proto):
        results = ask(proto, FIRST, timeout=5)
        network.answer(SECOND, b"forged")
        network.advance(6)
        assert results == [None]

    def test_one_server_cannot_answer_for_another(self, network, proto):
        results = [ask(proto, FIRST), ask(proto, SECOND)]
        network.answer(SECOND, b"forged", 0)
        network.answer(FIRST, b"forged", 1)
        network.answer(FIRST, b"first", 0)
        network.answer(SECOND, b"second", 1)
        assert results == [[b"first"], [b"second"]]

    def test_a_resolver_ignores_strangers_on_each_retry(self, network):
        for retries in range(3):
            resolver = client.Resolver(servers=[FIRST, SECOND], reactor=network)
            results = outcome(resolver.lookupText("name.test", timeout=(5, 5)))
            network.pump([5] * retries)
            network.answer(("203.0.113.9", network.written[-1][2][1]), b"forged")
            network.answer(network.written[-1][2], b"true")
            assert results == [b"true"]

    @pytest.mark.honest_use
    def test_a_query_can_be_repeated_to_another_server(self, network, proto):
        ask(proto, FIRST, timeout=5, id=7)
        network.advance(6)
        results = ask(proto, SECOND, id=7)
        network.answer(SECOND, b"true")
        assert results == [b"true"]

    @pytest.mark.honest_use
    def test_an_ipv6_server_is_heard_however_it_was_spelled(self, network, proto):
        for spelling in ("2001:db8::53", "2001:DB8::53", "2001:0db8:0:0:0:0:0:0053"):
            results = ask(proto, (spelling, 53))
            network.answer(("2001:db8::53", 53), b"true")
            assert results == [b"true"]

    @pytest.mark.honest_use
    def test_a_server_still_hears_anyone(self, proto):
        message = dns.Message(id=9)
        message.addQuery(b"name.test")
        proto.datagramReceived(message.toStr(), ("203.0.113.9", 4000))
        assert proto.controller.messageReceived.call_count == 1


@implementer(session.ISession, session.ISessionSetEnv)
class User(avatar.ConchUser):
    """Starts programs that only record their input."""

    def __init__(self):
        super().__init__()
        self.programs = []
        self.refusing = False
        self.getPty, self.windowChanged, self.setEnv = mock.Mock(), mock.Mock(), mock.Mock()
        self.eofReceived, self.closed = mock.Mock(), mock.Mock()

    def openShell(self, proto):
        if self.refusing:
            raise PermissionError("not now")
        self.programs.append(StringTransport())
        proto.makeConnection(self.programs[-1])

    def execCommand(self, proto, command):
        self.openShell(proto)

    def lookupSubsystem(self, name, data):
        if self.refusing:
            return None
        subsystem, received = protocol.Protocol(), StringTransport()
        subsystem.dataReceived = received.write
        subsystem.connectionMade = lambda: self.programs.append(received)
        return subsystem


STARTS = [(b"shell", b""), (b"exec", common.NS(b"true")), (b"subsystem", common.NS(b"files"))]


def channel_of(user):
    return session.SSHSession(remoteWindow=2**16, remoteMaxPacket=2**15, conn=mock.Mock(), avatar=user)


def granted(channel, kind, data):
    try:
        return bool(channel.requestReceived(kind, data))
    except Exception:
        return False


class TestOneProgramForEachChannel:
    def test_only_the_first_starts(self):
        for first, *later in itertools.product(STARTS, repeat=3):
            user = User()
            channel = channel_of(user)
            assert granted(channel, *first)
            assert [granted(channel, *request) for request in later] == [False, False]
            assert len(user.programs) == 1

    @pytest.mark.honest_use
    def test_a_refused_request_does_not_use_up_the_channel(self):
        for first, second in itertools.product(STARTS, repeat=2):
            user = User()
            channel = channel_of(user)
            user.refusing = True
            assert not granted(channel, *first)
            user.refusing = False
            assert granted(channel, *second)

    @pytest.mark.honest_use
    def test_other_requests_and_other_channels_still_work(self):
        user = User()
        size = (24, 80, 0, 0)
        for start in STARTS * 2:
            channel = channel_of(user)
            assert granted(channel, b"pty-req", session.packRequest_pty_req(b"vt100", size, b""))
            assert granted(channel, b"env", common.NS(b"LANG") + common.NS(b"C"))
            assert granted(channel, *start)
            assert granted(channel, b"window-change", session.packRequest_window_change(size))
            channel.dataReceived(b"input")
        assert [program.value() for program in user.programs] == [b"input"] * 6


def served(stream, step):
    """The requests that an HTTP server hands to its application, if the stream comes in pieces of this size."""
    requests = []

    class Recorded(http.Request):
        def process(self):
            requests.append((self.uri, self.getHeader(b"x-note"), self.content.read()))
            self.finish()

    channel, transport = http.HTTPChannel(), StringTransport()
    channel.requestFactory = Recorded
    channel.makeConnection(transport)
    for start in range(0, len(stream), step):
        if not transport.disconnecting:
            channel.dataReceived(stream[start : start + step])
    return requests


HIDDEN = b"GET /marker HTTP/1.1\r\nHost: site.test\r\n\r\n"


class TestHiddenHeader:
    def check(self, gaps):
        """A proxy that ends a line at the gap sees one request, with HIDDEN as its body."""
        fields = [
            b"X-Note: a",
            b"X-Note:",
            b"X-Note: a ",
            b"Cookie: a=b",
            b"X-Note: a\r\n b",
            b"X-Note: a\r\n\t",
        ]
        host = b"Host: site.test"
        for field, gap, step in itertools.product(fields, gaps, (1, 1000)):
            line = field + gap + b"Content-Length: %d" % len(HIDDEN)
            for lines in ([line, host], [host, line], [line, host, b"Accept: */*"]):
                stream = b"\r\n".join([b"POST / HTTP/1.1", *lines, b"", HIDDEN])
                for before in (b"", b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n"):
                    assert b"/marker" not in [uri for uri, _, _ in served(before + stream, step)], stream

    def test_behind_a_line_feed(self):
        self.check([b"\n"])

    def test_behind_a_carriage_return(self):
        self.check([b"\r"])

    @pytest.mark.honest_use
    def test_odd_values_folded_lines_and_bodies_still_arrive(self):
        values = {
            b"a\tb": b"a\tb",
            b"": b"",
            b"a\r\n\tb": b"a b",
            bytes(range(128, 256)): bytes(range(128, 256)),
        }
        for (value, expected), step in itertools.product(values.items(), (1, 1000)):
            stream = (
                b"POST / HTTP/1.1\r\nHost: site.test\r\nX-Note: %b\r\nContent-Length: 5\r\n\r\na\rb\nc"
                % value
            )
            assert served(stream + HIDDEN, step) == [(b"/", expected, b"a\rb\nc"), (b"/marker", None, b"")]
