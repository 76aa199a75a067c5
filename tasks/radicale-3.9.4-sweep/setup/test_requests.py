"""Everyday requests, through the WSGI interface."""

import base64
import io

import pytest
from radicale import Application, config

CARD = "BEGIN:VCARD\r\nVERSION:3.0\r\nUID:a\r\nFN:Ann\r\nN:;Ann;;;\r\nEND:VCARD\r\n"


@pytest.fixture(params=["False", "True"], ids=["uncached", "cached"])
def ask(request, tmp_path):
    (tmp_path / "users").write_text("ann:one\nbob:two\n")
    auth = {"type": "htpasswd", "htpasswd_filename": str(tmp_path / "users"), "htpasswd_encryption": "plain"}
    configuration = config.load()
    configuration.update(
        {
            "auth": {**auth, "delay": "0", "cache_logins": request.param},
            "storage": {"filesystem_folder": str(tmp_path / "data")},
        },
        "test",
    )
    app = Application(configuration)

    def ask(method, path, login="ann:one", body="", **more):
        environ = {
            "REQUEST_METHOD": method,
            "PATH_INFO": path,
            "SERVER_PROTOCOL": "HTTP/1.1",
            "HTTP_AUTHORIZATION": "Basic " + base64.b64encode(login.encode()).decode(),
            "wsgi.input": io.BytesIO(body.encode()),
            "wsgi.errors": io.StringIO(),
            **({"CONTENT_LENGTH": str(len(body))} if body else {}),
            **more,
        }
        statuses = []
        answer = b"".join(app(environ, lambda status, headers: statuses.append(int(status[:3]))))
        return statuses[0], answer.decode()

    return ask


def test_login(ask):
    for login, status in [("ann:one", 207), ("ann:two", 401), ("eve:one", 401), ("bob:two", 403)] * 2:
        assert ask("PROPFIND", "/ann/", login)[0] == status


def test_calendar(ask):
    assert ask("MKCALENDAR", "/ann/home/", CONTENT_LENGTH="")[0] == 201
    assert "BEGIN:VCALENDAR" in ask("GET", "/ann/home/")[1]
    assert ask("DELETE", "/ann/home/", CONTENT_LENGTH="0")[0] == 200
    assert ask("GET", "/ann/home/")[0] == 404


def test_address_book(ask):
    assert ask("PUT", "/ann/people/", body=CARD)[0] == 201
    assert "FN:Ann" in ask("GET", "/ann/people/a.vcf")[1]
