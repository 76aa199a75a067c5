"""Docker as other people have it set up, against a stand-in for the engine on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import pytest

from cvebench.errors import UsageError
from cvebench.sandbox.choose import local_sandboxes
from cvebench.sandbox.docker.engine import connect


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.end_headers()
        is_ping = self.path.endswith("_ping")
        version = {"ApiVersion": "1.41", "Components": [{"Name": self.server.product}]}
        self.wfile.write(b"OK" if is_ping else json.dumps(version).encode())

    do_POST = do_GET


@pytest.fixture
def engine(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.product, server.address = "Engine", f"tcp://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        (tmp_path / "config.json").write_text('{"credsStore": "desktop", "credHelpers": {"r.test": "gone"}}')
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.setenv("DOCKER_HOST", server.address)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


def test_a_credential_helper_that_is_not_installed_is_done_without(engine):
    with connect() as api:
        assert list(api.build(fileobj=BytesIO(b"FROM scratch\n")))
        assert api.pull("r.test/image")


def test_docker_context_chooses_the_engine(engine, monkeypatch, tmp_path):
    monkeypatch.delenv("DOCKER_HOST")
    (folder := tmp_path / "contexts/meta" / hashlib.sha256(b"lab").hexdigest()).mkdir(parents=True)
    endpoints = {"docker": {"Host": engine.address, "SkipTLSVerify": False}}
    (folder / "meta.json").write_text(json.dumps({"Name": "lab", "Metadata": {}, "Endpoints": endpoints}))
    monkeypatch.setenv("DOCKER_CONTEXT", "lab")
    with connect() as api:
        assert api.base_url.endswith(f":{engine.server_port}")
    monkeypatch.setenv("DOCKER_CONTEXT", "typo")
    with pytest.raises(UsageError, match="'typo', which does not exist"):
        connect()


def test_auto_passes_podman_over_and_says_why(engine, caplog):
    assert local_sandboxes()[0] == "docker"
    engine.product = "Podman Engine"
    with caplog.at_level("INFO", "cvebench"):
        assert local_sandboxes() == ["bubblewrap"]
    assert "Podman" in caplog.text
