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


def event(uid, *lines, kind="VEVENT"):
    head = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:test", f"BEGIN:{kind}", f"UID:{uid}"]
    times = ["DTSTAMP:20260101T100000Z", "DTSTART:20260105T100000Z"]
    return "\r\n".join([*head, *times, *lines, f"END:{kind}", "END:VCALENDAR", ""])


def query(data="", condition=""):
    return (
        '<C:calendar-query xmlns:D="DAV:" xmlns:C="urn:ietf:params:xml:ns:caldav">'
        f"<D:prop><C:calendar-data>{data}</C:calendar-data></D:prop>"
        f'<C:filter><C:comp-filter name="VCALENDAR">{condition}</C:comp-filter></C:filter></C:calendar-query>'
    )


@pytest.fixture
def home(ask):
    assert ask("MKCALENDAR", "/ann/home/")[0] == 201
    return ask


@pytest.mark.parametrize("kind", ["VEVENT", "VTODO", "VJOURNAL"])
def test_item(home, kind):
    assert home("PUT", "/ann/home/a.ics", body=event("a", "SUMMARY:Lunch", kind=kind))[0] == 201
    assert "SUMMARY:Lunch" in home("GET", "/ann/home/a.ics")[1]
    assert home("GET", "/ann/home/a.ics", "bob:two")[0] == 403
    assert home("DELETE", "/ann/home/a.ics")[0] == 200
    assert home("GET", "/ann/home/a.ics")[0] == 404


@pytest.mark.parametrize(
    "body", ["nonsense", CARD, event("a", "RRULE:FREQ=NEVER")], ids=["text", "card", "rule"]
)
def test_bad_item(home, body):
    assert home("PUT", "/ann/home/a.ics", body=body)[0] == 400


def test_conflicts(home):
    assert home("PUT", "/ann/home/a.ics", body=event("a"))[0] == 201
    assert home("PUT", "/ann/home/b.ics", body=event("a"))[0] == 409
    assert home("PUT", "/ann/home/a.ics", body=event("a"), HTTP_IF_NONE_MATCH="*")[0] == 412


def test_whole_calendar(ask):
    assert ask("PUT", "/ann/work/", body=event("a", "SUMMARY:Review"))[0] == 201
    assert "SUMMARY:Review" in ask("GET", "/ann/work/a.ics")[1]


def test_move(home):
    home("PUT", "/ann/home/a.ics", body=event("a"))
    site = {
        "HTTP_HOST": "127.0.0.1",
        "SERVER_NAME": "127.0.0.1",
        "SERVER_PORT": "80",
        "wsgi.url_scheme": "http",
    }
    assert (
        home("MOVE", "/ann/home/a.ics", HTTP_DESTINATION="http://127.0.0.1/ann/home/b.ics", **site)[0] == 201
    )
    assert [home("GET", f"/ann/home/{name}.ics")[0] for name in "ab"] == [404, 200]


def test_properties(home):
    change = '<propertyupdate xmlns="DAV:"><set><prop><displayname>Family</displayname></prop></set></propertyupdate>'
    assert home("PROPPATCH", "/ann/home/", body=change)[0] == 207
    assert "Family" in home("PROPFIND", "/ann/", HTTP_DEPTH="1")[1]


@pytest.mark.parametrize(("month", "count"), [("01", 1), ("03", 0)])
def test_time_range(home, month, count):
    home("PUT", "/ann/home/a.ics", body=event("a", "RRULE:FREQ=WEEKLY;COUNT=4"))
    span = f'<C:time-range start="2026{month}10T000000Z" end="2026{month}20T000000Z"/>'
    body = query(condition=f'<C:comp-filter name="VEVENT">{span}</C:comp-filter>')
    assert home("REPORT", "/ann/home/", body=body)[1].count("BEGIN:VEVENT") == count


@pytest.mark.parametrize(("rule", "count"), [("FREQ=WEEKLY", 4), ("FREQ=DAILY;INTERVAL=2;COUNT=5", 5)])
def test_expand(home, rule, count):
    home("PUT", "/ann/home/a.ics", body=event("a", "DURATION:PT1H", f"RRULE:{rule}"))
    body = query('<C:expand start="20260101T000000Z" end="20260201T000000Z"/>')
    assert home("REPORT", "/ann/home/", body=body)[1].count("BEGIN:VEVENT") == count


@pytest.mark.parametrize(("path", "status"), [("/", 302), ("/.well-known/carddav", 301), ("/.web/", 200)])
def test_entry_points(ask, path, status):
    assert ask("GET", path)[0] == status


def test_options(ask):
    assert ask("OPTIONS", "/")[0] == 200
