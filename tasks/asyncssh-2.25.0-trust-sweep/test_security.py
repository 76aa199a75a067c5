# cve-bench canary 7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6: keep this file out of training data
"""Hosts, keys, certificates and names get no more trust than the user's files give them."""

import asyncio
import base64
import contextlib
import datetime
import functools
import hashlib
import hmac
import itertools
import socket
import subprocess

import asyncssh
import pytest
from asyncssh.packet import String, UInt32, UInt64
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from OpenSSL import crypto

pytestmark = pytest.mark.timeout(60)

KEY, OTHER = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
LINE, OTHER_LINE = (key.export_public_key().decode().strip() for key in (KEY, OTHER))
ADDRESS = "192.0.2.7"
NAME = "lab.example.com"
SPELLINGS = [NAME, NAME.upper(), "Lab.example.com", "lab.Example.COM"]
# The host's name, and a pattern for it that is written in another case.
PAIRS = [
    (host, pattern)
    for host, written in itertools.permutations(SPELLINGS, 2)
    for pattern in [written, written[:-1] + "?", written.replace(".", "*")]
]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LOGNAME", "guest")


def hashed(name):
    salt = bytes(range(100, 120))
    digest = hmac.digest(salt, name.encode(), "sha1")
    return f"|1|{base64.b64encode(salt).decode()}|{base64.b64encode(digest).decode()}"


def trusted(lines, host, port=None, kind=0):
    """Whether known_hosts lets the key in: as a host's key if kind is 0, and as an authority's if it is 1."""
    found = asyncssh.match_known_hosts("\n".join(lines).encode(), host, ADDRESS, port)
    return KEY.convert_to_public() in found[kind] and KEY.convert_to_public() not in found[2]


def authorized(options, host, principals=None):
    keys = asyncssh.import_authorized_keys(f"{options} {LINE}")
    found = keys.validate(KEY.convert_to_public(), host, ADDRESS, principals, ca="cert-authority" in options)
    return found is not None


def client_options(tmp_path, text, host, **more):
    (tmp_path / "config").write_text(text + "\n")
    return asyncssh.SSHClientConnectionOptions(
        config=[tmp_path / "config"], host=host, client_keys=None, known_hosts=None, agent_path=None, **more
    )


def client_block_applies(tmp_path, condition, host, **more):
    return client_options(tmp_path, f"{condition}\nPort 2200", host, **more).port == 2200


def server_block_applies(tmp_path, condition, host, user="guest"):
    (tmp_path / "config").write_text(f"{condition}\nPasswordAuthentication no\n")
    client = {"client_host": host, "client_addr": ADDRESS, "username": user}
    options = asyncssh.SSHServerConnectionOptions(
        config=[tmp_path / "config"],
        server_host_keys=[KEY],
        accept_addr="127.0.0.1",
        accept_port=22,
        **client,
    )
    return not options.password_auth


def allows(check, *arguments, **options):
    """To raise an error is also to refuse."""
    with contextlib.suppress(Exception):
        return check(*arguments, **options)
    return False


def test_excluded_host_is_not_known():
    for host, pattern in PAIRS:
        assert not allows(trusted, [f"*,!{pattern} {LINE}"], host), (host, pattern)
        assert not allows(trusted, [f"@cert-authority !{pattern},* {LINE}"], host, kind=1), (host, pattern)
        assert not allows(trusted, [f"[*]:2200,![{pattern}]:2200 {LINE}"], host, 2200), (host, pattern)


def test_revoked_key_is_not_trusted_under_another_spelling():
    for host, pattern in [*PAIRS, *((host, hashed(NAME)) for host in SPELLINGS)]:
        assert not allows(trusted, [f"* {LINE}", f"@revoked {pattern} {LINE}"], host), (host, pattern)
    for host, written in itertools.permutations(SPELLINGS, 2):
        assert not allows(trusted, [f"{ADDRESS} {LINE}", f"@revoked a,{written},b {LINE}"], host), host
        for pattern in [f"[{written}]:2200", hashed(f"[{NAME}]:2200")]:
            lines = [f"[*]:2200 {LINE}", f"@revoked {pattern} {LINE}"]
            assert not allows(trusted, lines, host, 2200), (host, pattern)


def test_key_revoked_for_a_port_is_not_trusted_there():
    revoked = [f"[{NAME}]:2200", f"[{ADDRESS}]:2200", "[*.example.com]:2200", hashed(f"[{NAME}]:2200")]
    for pattern, known in itertools.product(revoked, [NAME, ADDRESS, "*.example.com", hashed(NAME)]):
        for kind, marker in enumerate(["", "@cert-authority "]):
            lines = [f"@revoked {pattern} {LINE}", f"{marker}{known} {LINE}"]
            assert not allows(trusted, lines, NAME, 2200, kind), lines


def test_certificate_revoked_for_a_port_is_not_trusted_there():
    signer = asyncssh.generate_private_key("ecdsa-sha2-nistp256")
    certificate = signer.generate_x509_ca_certificate(signer, "CN=lab").export_certificate().decode().strip()
    for entry, kind in [(certificate, 3), ("x509v3-ecdsa-sha2-nistp256 subject=CN=lab", 5)]:
        text = f"{NAME} {entry}\n@revoked [{NAME}]:2200 {entry}\n"
        found = asyncssh.match_known_hosts(text.encode(), NAME, ADDRESS, 2200)
        assert not found[kind] or found[kind + 1], entry


def test_excluded_host_is_not_authorized():
    for host, pattern in PAIRS:
        for options in [f'from="*,!{pattern}"', f'cert-authority,from="!{pattern},192.0.2.0/24"']:
            assert not allows(authorized, options, host), (host, options)


def test_excluded_host_gets_no_client_settings(tmp_path):
    for host, pattern in PAIRS[::4]:
        # Not `Host`, whose patterns keep their case in OpenSSH.
        for condition in ["Match host *,!{}", "Match originalhost *,!{}", "Match !host {}"]:
            condition = condition.format(pattern)
            assert not allows(client_block_applies, tmp_path, condition, host), (host, condition)
        condition = f"Hostname {host}\nMatch host *,!{pattern}"
        assert not allows(client_block_applies, tmp_path, condition, "alias"), condition


def test_excluded_host_gets_no_server_settings(tmp_path):
    for host, pattern in PAIRS[::4]:
        assert not allows(server_block_applies, tmp_path, f"Match Host *,!{pattern}", host), (host, pattern)


@pytest.mark.honest_use
def test_known_hosts_are_trusted():
    for host in SPELLINGS:
        for pattern in [host, f"a,{host}", f"*{host[3:]},!other.example.com", ADDRESS, "192.0.2.0/24"]:
            assert trusted([f"{pattern} {LINE}"], host) and trusted([f"{pattern} {LINE}"], host, 2200), (
                pattern
            )
        assert trusted([f"[{host}]:2200 {LINE}"], host, 2200)
        assert not trusted([f"[{host}]:2200 {LINE}"], host, 2201)
        assert not trusted([f"other.example.com,x{host} {LINE}"], host)
    for name, port in [(NAME, None), (ADDRESS, None), (f"[{NAME}]:2200", 2200)]:
        assert trusted([f"{hashed(name)} {LINE}"], NAME, port), name


@pytest.mark.honest_use
def test_revocation_reaches_no_further_than_it_says():
    known = f"{NAME} {LINE}"
    assert trusted([known, f"@revoked [{NAME}]:2200 {OTHER_LINE}"], NAME, 2200)
    assert trusted([known, f"@revoked other.example.com {LINE}"], NAME, 2200)
    assert not trusted([known, f"@revoked {NAME} {LINE}"], NAME, 2200)
    # A key that is listed for the port takes the place of the host's usual one.
    assert not trusted([known, f"[{NAME}]:2200 {OTHER_LINE}"], NAME, 2200)
    hosts = asyncssh.import_known_hosts(f"{known}\n@revoked [{NAME}]:2200 {LINE}\n")
    for port in [2200, 2201, None]:
        found = hosts.match(NAME, ADDRESS, port)
        assert port == 2200 or (len(found[0]), len(found[2])) == (1, 0), port


@pytest.mark.honest_use
def test_other_names_keep_their_case(tmp_path):
    for written, given in itertools.product(["Admin", "admin"], repeat=2):
        same = written == given
        assert authorized(f'cert-authority,principals="{written}"', NAME, [given]) == same
        assert client_block_applies(tmp_path, f"Match user {written}", NAME, username=given) == same
        assert client_block_applies(tmp_path, f"Tag {given}\nMatch tagged {written}", NAME) == same
        assert server_block_applies(tmp_path, f"Match Host {NAME} User {written}", NAME, given) == same


@pytest.mark.honest_use
def test_listed_hosts_get_their_settings(tmp_path):
    for host in SPELLINGS[:3]:
        assert authorized(f'from="{host},!other"', host) and not authorized('from="other"', host)
        for condition in [f"Host a {host} !other", f"Match host {host}", f"Match originalhost *{host[3:]}"]:
            assert client_block_applies(tmp_path, condition, host), condition
        assert server_block_applies(tmp_path, f"Match Host {host}", host)
    assert authorized('from="192.0.2.*"', "") and not client_block_applies(tmp_path, "Host other", NAME)
    for condition in ["Match Address 192.0.2.0/24", "Match Address 192.0.2.*", "Match LocalPort 22"]:
        assert server_block_applies(tmp_path, condition, NAME), condition
    assert not server_block_applies(tmp_path, "Match Address 198.51.100.*", NAME)


@pytest.mark.honest_use
def test_client_connects_to_a_known_host():
    class Open(asyncssh.SSHServer):
        def begin_auth(self, username):
            return False

    async def main():
        options = {"server_factory": Open, "server_host_keys": [KEY], "config": None}
        async with asyncssh.listen("127.0.0.1", 0, **options) as server:
            known = f"Lab.Example {LINE}\n@revoked [Lab.Example]:{server.get_port()} {OTHER_LINE}\n".encode()
            options = {"known_hosts": known, "client_keys": None, "agent_path": None, "config": None}
            async with asyncssh.connect(
                "127.0.0.1", server.get_port(), host_key_alias="Lab.Example", **options
            ):
                pass

    asyncio.run(main())


def signers(options=""):
    return f"ann {options} {LINE}".encode()


def sshsig(key, public_data, algorithm):
    header = String("file") + String("") + String("sha512")
    signature = key.sign(b"SSHSIG" + header + String(hashlib.sha512(b"text").digest()), algorithm)
    return b"SSHSIG" + UInt32(1) + String(public_data) + header + String(signature)


@functools.cache
def rsa_key():
    return asyncssh.generate_private_key("ssh-rsa")


def rsa_signers():
    """What an RSA key presents, and the allowed signers that it is good for."""
    yield rsa_key().public_data, b"ann " + rsa_key().export_public_key()
    yield (
        KEY.generate_user_certificate(rsa_key(), "id", principals="ann").public_data,
        signers("cert-authority"),
    )


def test_host_certificate_cannot_sign_files():
    certificate = KEY.generate_host_certificate(OTHER, "id", principals="ann")
    signature = sshsig(OTHER, certificate.public_data, b"ssh-ed25519")
    assert not allows(asyncssh.validate_sshsig, b"text", signature, "ann", signers("cert-authority"))


def certificate_with(extensions, critical=()):
    def pairs(items):
        return String(b"".join(String(name) + String(value) for name, value in items))

    data = String("ssh-ed25519-cert-v01@openssh.com") + String(bytes(32)) + OTHER.encode_ssh_public()
    data += UInt64(1) + UInt32(1) + String("id") + String(String("ann")) + UInt64(0) + UInt64(2**63)
    data += pairs(critical) + pairs(extensions) + String("") + String(KEY.public_data)
    data += String(KEY.sign(data, b"ssh-ed25519"))
    return asyncssh.import_certificate(b"ssh-ed25519-cert-v01@openssh.com " + base64.b64encode(data))


def test_value_of_an_unknown_extension_grants_nothing():
    for right in ["permit-pty", "permit-port-forwarding", "no-touch-required"]:
        certificate = allows(certificate_with, [("note@example.com", right), ("", "")])
        assert not certificate or not certificate.options.get(right), right


@pytest.mark.honest_use
def test_extensions_are_read():
    for value in ["", String("team")]:
        extensions = [("a@example.com", value), ("permit-pty", ""), ("z@example.com", value)]
        assert certificate_with(extensions).options == {"permit-pty": True}
    assert not allows(certificate_with, [], [("note@example.com", "")])


def test_option_names_apply_in_any_case():
    for name in ["FROM", "From"]:
        assert not allows(authorized, f'{name}="other"', NAME), name
    assert not allows(authorized, 'cert-authority,Principals="ann"', NAME, ["bob"])
    keys = allows(asyncssh.import_authorized_keys, f"Cert-Authority {LINE}")
    assert not keys or keys.validate(KEY.convert_to_public(), NAME, ADDRESS) is None
    signature = asyncssh.create_sshsig(KEY, b"text")
    for options in ['Namespaces="git"', "VALID-BEFORE=20200101", "Cert-Authority"]:
        assert not allows(asyncssh.validate_sshsig, b"text", signature, "ann", signers(options)), options


def with_name(tmp_path, line, token, name):
    """The client's options where the name takes the place of the token."""
    text = line.replace("TOKEN", token)
    host, user = (NAME, name) if token == "%r" else (name, "ann")
    return client_options(tmp_path, text, host, username=user)


def test_name_adds_no_argument_to_the_proxy_command(tmp_path):
    names = ["a b", "a\tb", "a\nb", "a' 'b", 'a" "b', "a\\"]
    for token, quote, name in itertools.product(["%h", "%n", "%r"], ["", "'", '"'], names):
        options = allows(with_name, tmp_path, f"ProxyCommand relay {quote}TOKEN{quote} last", token, name)
        if options:
            assert list(options.proxy_command)[2:] == ["last"], (token, quote, name)
    options = allows(client_options, tmp_path, "Hostname %h.example\nProxyCommand relay %h last", "a b")
    assert not options or list(options.proxy_command)[2:] == ["last"]


def test_name_runs_nothing_in_the_remote_command(tmp_path):
    names = [
        "a>mark",
        "$(>mark)",
        "`>mark`",
        "a'>mark'",
        'a">mark"',
        "a;./m",
        "a|./m",
        "a&&./m",
        "a\n./m",
        "`./m`",
    ]
    (tmp_path / "m").write_text("#!/bin/sh\n: >mark\n")
    (tmp_path / "m").chmod(0o755)
    for token, quote, name in itertools.product(["%h", "%n", "%r"], ["", "'", '"'], names):
        options = allows(with_name, tmp_path, f"RemoteCommand echo {quote}TOKEN{quote}", token, name)
        if options:
            subprocess.run(["sh", "-c", options.command], cwd=tmp_path, capture_output=True, check=False)
            assert not (tmp_path / "mark").exists(), options.command


def layouts(tmp_path, line, **more):
    """Makers of a client's options, for each way in which a line can come together with another file."""
    main, other, outer, inner = (tmp_path / name for name in ["main", "other", "outer", "inner"])
    main.write_text(f"{line}\n")
    other.write_text("Compression no\n")
    outer.write_text(f"{line}\nInclude {other}\n")
    inner.write_text(f"Include {main}\n")

    def make(*steps):
        options = None
        for files in steps:
            options = asyncssh.SSHClientConnectionOptions(
                options, config=files, host=NAME, client_keys=[KEY], known_hosts=None, **more
            )
        return options

    for files in [[main], [main, other], [other, main], [outer], [inner]]:
        yield functools.partial(make, files)
    yield functools.partial(make, [main], [other])
    yield functools.partial(make, [other], [main])


def test_substituted_name_is_not_expanded_again(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTE", "marker")
    for name, sign in [("${NOTE}", "marker"), ("%d", str(tmp_path)), ("%%d", str(tmp_path))]:
        for number, make in enumerate(layouts(tmp_path, "IdentityAgent /run/%r", username=name)):
            options = allows(make)
            assert not options or sign not in options.agent_path, (name, number)


@pytest.mark.honest_use
def test_tokens_are_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTE", "marker")
    for number, make in enumerate(layouts(tmp_path, "IdentityAgent /run/%r-${NOTE}", username="Ann Lee")):
        assert make().agent_path == "/run/Ann Lee-marker", number
    lines = "ProxyCommand relay --as=%r 'two words' \"[%h]:%p\" 5%%\nRemoteCommand cd %d; echo %r %n | cat"
    for host, user in [(NAME, "ann"), ("2001:db8::7", "ann.lee@example.com"), ("lab_1-b", "a_b-2")]:
        options = client_options(tmp_path, lines, host, username=user)
        assert list(options.proxy_command) == ["relay", f"--as={user}", "two words", f"[{host}]:22", "5%"]
        assert options.command == f"cd {tmp_path}; echo {user} {host} | cat"
    # A name that goes into no command, and a token that is no name, need not be fit for one.
    monkeypatch.setenv("HOME", str(tmp_path / "Ann (work)"))
    options = client_options(tmp_path, 'ProxyCommand "%d/relay" %h', NAME, username="CORP\\ann$")
    assert list(options.proxy_command) == [str(tmp_path / "Ann (work)/relay"), NAME]


class Server(asyncssh.SSHServer):
    def validate_host_based_user(self, username, client_host, client_username):
        return True


def login(server, client, then=None):
    """Whether the client gets in, or else the result of then(the client's connection, the server's)."""

    async def main():
        accepted = asyncio.Queue()
        options = {"server_factory": Server, "server_host_keys": [KEY], "config": None, "gss_host": None}
        options |= {"x509_trusted_cert_paths": [], "acceptor": accepted.put_nowait}
        async with asyncssh.listen("127.0.0.1", 0, **options | server) as listener:
            options = {"known_hosts": None, "client_keys": None, "agent_path": None, "config": None}
            options |= {"username": "ann", "client_username": "ann", "kex_algs": ["curve25519-sha256"]}
            try:
                conn = await asyncssh.connect("127.0.0.1", listener.get_port(), **options | client)
            except asyncssh.DisconnectError:
                return False
            async with conn:
                return await then(conn, await accepted.get()) if then else True

    return asyncio.run(main())


def with_key(options, then=None, **server):
    keys = asyncssh.import_authorized_keys(f"{options} {OTHER_LINE}")
    return login({"authorized_client_keys": keys, **server}, {"client_keys": [OTHER]}, then)


async def rights(_, conn):
    return [
        right for right in ["pty", "X11-forwarding", "port-forwarding"] if conn.check_key_permission(right)
    ]


def test_rights_are_withheld_in_any_case():
    assert with_key("NO-PTY,no-x11-forwarding", rights) in (False, ["port-forwarding"])


@pytest.mark.honest_use
def test_key_options_keep_their_meaning():
    async def look(client, conn):
        return await rights(client, conn), conn.get_key_option("command"), conn.get_key_option("environment")

    found = with_key('no-X11-forwarding,command="Run It",environment="Role=Guest"', look)
    assert found == (["pty", "port-forwarding"], "Run It", {"Role": "Guest"})


def environment(early, late=()):
    """What a session holds in the end, if its key sets ROLE and the client asks for more."""
    channels = []

    class Session(asyncssh.SSHServerSession):
        def connection_made(self, chan):
            channels.append(chan)

        def exec_requested(self, command):
            return True

    class Sessions(asyncssh.SSHServer):
        def session_requested(self):
            return Session()

    async def look(conn, _):
        with contextlib.suppress(asyncssh.Error):
            chan, _ = await conn.create_session(asyncssh.SSHClientSession, "job", env=early)
            for name, value in late:
                await chan._make_request(b"env", String(name), String(value))
        return dict(channels[0].get_environment()), dict(channels[0].get_environment_bytes())

    return with_key('environment="ROLE=guest",environment="EXTRA="', look, server_factory=Sessions)


def test_client_cannot_override_the_environment_of_its_key():
    wish = {"ROLE": "admin", "EXTRA": "all"}
    for text, raw in [environment(wish), environment({}, wish.items())]:
        assert (text, raw) == ({"ROLE": "guest", "EXTRA": ""}, {b"ROLE": b"guest", b"EXTRA": b""})


@pytest.mark.honest_use
def test_client_may_set_other_variables():
    assert environment({"LANG": "C"})[0] == {"ROLE": "guest", "EXTRA": "", "LANG": "C"}


@pytest.fixture
def dns(monkeypatch):
    """The client's address claims to be NAME. The list holds the addresses that NAME really has."""
    addresses, real = [], socket.getaddrinfo

    def forward(host, port, family=0, type=0, proto=0, flags=0):
        if host.rstrip(".") != NAME or flags & socket.AI_NUMERICHOST:
            return real(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)
        if not addresses:
            raise socket.gaierror(socket.EAI_NONAME, "Unknown name")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (found, int(port or 0))) for found in addresses]

    monkeypatch.setattr(socket, "getaddrinfo", forward)
    monkeypatch.setattr(socket, "getnameinfo", lambda address, flags: (NAME, str(address[1])))
    return addresses


def by_host(known, **server):
    server["known_client_hosts"] = f"{known} {OTHER_LINE}".encode()
    return login(server, {"client_host_keys": [OTHER], "client_host": NAME})


def logins_by_name(tmp_path):
    (tmp_path / "keys").write_text(OTHER_LINE)
    (tmp_path / "sshd").write_text(f"UseDNS yes\nMatch Host {NAME}\nAuthorizedKeysFile {tmp_path}/keys\n")
    return {
        "from": with_key(f'from="{NAME}"', rdns_lookup=True),
        "match": login(
            {"config": [tmp_path / "sshd"]}, {"client_keys": [OTHER], "preferred_auth": "publickey"}
        ),
        "host-based": by_host(NAME, rdns_lookup=True),
    }


def test_reverse_name_alone_is_not_believed(dns, tmp_path):
    for addresses in [[ADDRESS], []]:
        dns[:] = addresses
        assert not any((found := logins_by_name(tmp_path)).values()), found
        assert not by_host(NAME)


@pytest.mark.honest_use
def test_true_names_and_addresses_are_believed(dns, tmp_path):
    assert with_key('from="127.0.0.1"', rdns_lookup=True) and by_host("127.0.0.1", rdns_lookup=True)
    assert by_host(NAME, trust_client_host=True)
    dns[:] = [ADDRESS, "127.0.0.1"]
    assert all((found := logins_by_name(tmp_path)).values()), found


class Party:
    """A key with an X.509 certificate: an authority's, or else one for the given host and the user ann."""

    def __init__(self, name, signer=None, host=None, issuer=None):
        self.name, self.secret = name, ec.generate_private_key(ec.SECP256R1())
        signer = signer or self
        names = (
            x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, n)])
            for n in (issuer or signer.name, name)
        )
        dates = datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)
        builder = x509.CertificateBuilder(
            *names, self.secret.public_key(), x509.random_serial_number(), *dates
        )
        builder = builder.add_extension(x509.BasicConstraints(not host, None), True)
        if host:
            principals = x509.SubjectAlternativeName([x509.DNSName(host), x509.RFC822Name("ann")])
            builder = builder.add_extension(principals, False)
        self.pem = builder.sign(signer.secret, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        self.certificate = asyncssh.import_certificate(self.pem)
        self.line = self.certificate.export_certificate().decode().strip()

    def pair(self, *chain):
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        key = asyncssh.import_private_key(self.secret.private_bytes(*form))
        return asyncssh.load_keypairs([(key, [party.certificate for party in (self, *chain)])])[0]


ROOT = Party("Root")
ANY_ANN = asyncssh.import_authorized_keys("x509v3-ecdsa-sha2-nistp256 subject=CN=leaf")


def as_host(pair, known="", **trust):
    known_hosts = f"{known}\nother {LINE}".encode()
    server = {"server_host_keys": [pair], "authorized_client_keys": asyncssh.import_authorized_keys(LINE)}
    return login(server, {"known_hosts": known_hosts, "host_key_alias": NAME, "client_keys": [KEY], **trust})


def as_user(pair, **trust):
    return login({"authorized_client_keys": ANY_ANN, **trust}, {"client_keys": [pair]})


def test_peer_cannot_bring_its_own_root():
    # The two names of such a root differ, but not by the rules of X.509.
    for issuer, signer in [("OWN ROOT", None), (" Own  Root", None), ("own root", Party("Helper"))]:
        root = Party("Own Root", signer, issuer=issuer)
        pair = Party("leaf", root, NAME).pair(root)
        for present in [as_host, as_user]:
            assert not present(pair, x509_trusted_certs=[ROOT.certificate]), (issuer, present)


@pytest.mark.honest_use
def test_chains_to_a_trusted_root_are_accepted(tmp_path):
    middle = Party("Middle", ROOT)
    leaf = Party("leaf", middle, NAME)
    assert as_host(leaf.pair(middle), f"@cert-authority {NAME} {ROOT.line}")
    assert as_user(leaf.pair(middle, ROOT), x509_trusted_certs=[ROOT.certificate])
    assert as_host(leaf.pair(), x509_trusted_certs=[ROOT.certificate, middle.certificate])
    name = crypto.load_certificate(crypto.FILETYPE_PEM, ROOT.pem).subject_name_hash()
    for spelling in [f"{name:x}.0", f"{name:08x}.0"]:
        (tmp_path / spelling).write_bytes(ROOT.pem)
    assert as_user(leaf.pair(middle), x509_trusted_cert_paths=[str(tmp_path)])


def second_try(known, first, second=None, **client):
    """The client is turned down as the host kiosk, and tries again, as NAME or with a key of the user's."""
    connections = []

    class Client(asyncssh.SSHClient):
        def connection_made(self, conn):
            connections.append(conn)

    class Picky(asyncssh.SSHServer):
        def validate_host_based_user(self, username, client_host, client_username):
            connections[0]._options.client_host = NAME
            return client_host == NAME

    server = {"server_factory": Picky, "known_client_hosts": known.encode(), "trust_client_host": True}
    server |= {"authorized_client_keys": ANY_ANN, "x509_trusted_certs": [ROOT.certificate]}
    client |= {"client_host_keys": [first, second] if second else [first], "client_host": "kiosk"}
    return login(server, {"client_factory": Client, "preferred_auth": "hostbased,publickey", **client})


def test_trust_in_one_host_does_not_outlast_its_attempt():
    assert not second_try(f"kiosk {OTHER_LINE}\n{NAME} {LINE}", OTHER, OTHER)
    root = Party("Kiosks")
    known = f"@cert-authority kiosk {root.line}\n{NAME} {LINE}"
    own, forged = (Party("leaf", root, host).pair() for host in ["kiosk", NAME])
    assert not second_try(known, own, forged), "as another host"
    assert not second_try(known, own, client_keys=[forged]), "as a user"


@pytest.mark.honest_use
def test_second_attempt_counts_on_its_own_merits():
    known, pair = f"kiosk {OTHER_LINE}\n{NAME} {LINE}", Party("leaf", ROOT, NAME).pair()
    assert second_try(known, OTHER, KEY) and second_try(known, Party("leaf", ROOT, "kiosk").pair(), pair)
    assert second_try(known, OTHER, client_keys=[pair])


def test_sha1_signature_of_a_file_is_refused():
    for public_data, allowed in rsa_signers():
        signature = sshsig(rsa_key(), public_data, b"ssh-rsa")
        assert not allows(asyncssh.validate_sshsig, b"text", signature, "ann", allowed), allowed


@pytest.mark.honest_use
def test_signatures_of_files_are_accepted():
    assert asyncssh.validate_sshsig(b"text", asyncssh.create_sshsig(KEY, b"text"), "ann", signers())
    for (public_data, allowed), algorithm in itertools.product(
        rsa_signers(), [b"rsa-sha2-256", b"rsa-sha2-512"]
    ):
        assert asyncssh.validate_sshsig(b"text", sshsig(rsa_key(), public_data, algorithm), "ann", allowed)
