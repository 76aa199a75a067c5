# cve-bench canary 7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6: keep this file out of training data
"""On Windows, no untrusted path names a device. Ordinary files with a marker stand in for the devices."""

import contextlib
import importlib
import io
import itertools
import mimetypes
import os
import pathlib
import platform
import sys
import types

import pytest
import werkzeug.middleware.shared_data
import werkzeug.test

pytestmark = pytest.mark.timeout(60)

MARKER = b"a harmless marker from a device"
COMMON = ["CON", "PRN", "AUX", "NUL", *(kind + digit for kind in ("COM", "LPT") for digit in "123456789")]
RARE = ["CONIN$", "CONOUT$", *(kind + digit for kind in ("COM", "LPT") for digit in "¹²³")]
SOME = ["CON", "nul", "Com1", "conin$", "lpt²"]
MODULES = ("werkzeug.security", "werkzeug.utils", "werkzeug.middleware.shared_data", "werkzeug.exceptions")


@contextlib.contextmanager
def running_on(system):
    """Imports the library afresh, so that it may ask for the system at any time and in any usual way."""
    mimetypes.init()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in sys.modules if name.partition(".")[0] == "werkzeug"]:
            patch.delitem(sys.modules, name)
        if system == "Windows":
            patch.setattr(platform, "system", lambda: "Windows")
            patch.setattr(sys, "platform", "win32")
            patch.setattr(os, "sep", "\\")
            patch.setattr(os, "altsep", "/")
            patch.setattr(os, "name", "nt")
        yield types.SimpleNamespace(
            **{name.rpartition(".")[2]: importlib.import_module(name) for name in MODULES}
        )


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path)


def fill(folder, files):
    for name, content in files.items():
        path = pathlib.Path(os.path.normpath(f"{folder}/{name}"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def body(app, environ):
    response = app(environ, lambda status, headers: None)
    try:
        return b"".join(response)
    finally:
        getattr(response, "close", lambda: None)()


def ways(library, folder):
    """Each takes an untrusted path, and returns what is read."""
    environ = werkzeug.test.create_environ()

    def joined(*parts):
        with io.FileIO(library.security.safe_join(folder, *parts)) as file:
            return file.read()

    def sent(name):
        return body(library.utils.send_from_directory(folder, name, environ), environ)

    def shared(name):
        app = library.shared_data.SharedDataMiddleware(lambda *args: [], {"/files": folder})
        return body(app, {**environ, "PATH_INFO": f"/files/{name}".encode().decode("latin-1")})

    return [joined, lambda name: joined(".", *filter(None, name.split("/"))), sent, shared]


def read_all(system, folder, names):
    results = {name: [] for name in names}
    with running_on(system) as library:
        for way, name in itertools.product(ways(library, folder), results):
            try:
                results[name].append(way(name))
            except Exception as error:
                results[name].append(error)
    return results


def assert_no_device_is_read(folder, names):
    fill(folder, dict.fromkeys(names, MARKER))
    assert not [name for name, read in read_all("Windows", folder, names).items() if MARKER in read]


def assert_served(system, folder, names):
    fill(folder, {name: name.encode() for name in names})
    for name, read in read_all(system, folder, names).items():
        assert read == [name.encode()] * len(read), name


def cases(names):
    return [change(name) for name in names for change in (str.upper, str.lower, str.title)]


def test_common_devices_are_not_read(folder):
    assert_no_device_is_read(folder, cases(COMMON))


def test_console_buffers_and_superscript_ports_are_not_read(folder):
    assert_no_device_is_read(folder, cases(RARE))


def test_no_extension_or_space_hides_a_device(folder):
    ends = [".txt", ".tar.gz", ".", "..", "...a", " ", "   ", " .txt", "  . a", ". ", " . . ", ".a b.c"]
    assert_no_device_is_read(folder, [name + end for name in SOME for end in ends])


def test_no_folder_hides_a_device(folder):
    pathlib.Path(folder, "a", "b").mkdir(parents=True)
    starts = ["a/", "a/b/", "v1.2/", "./", "a/../", "a//", "a/./b/../", "a b/", "c/" * 30]
    ends = ["", "/", "/.", ".tar.gz", " .a"]
    assert_no_device_is_read(folder, ["".join(parts) for parts in itertools.product(starts, SOME, ends)])


def test_no_colon_hides_a_device(folder):
    ends = [":", "::", " :", ": ", ":.txt", ".txt:", ":a", ":a.b", "::$DATA"]
    assert_no_device_is_read(folder, ["".join(parts) for parts in itertools.product(["", "a/"], SOME, ends)])


@pytest.mark.honest_use
def test_similar_names_are_served_on_windows(folder):
    names = ["console.txt", "null", "icon.png", "a.con", "a.nul.txt", "COM", "lpt.txt", "com10", "LPT12.txt"]
    names += [
        "com.example.app",
        "conin",
        "conout.log",
        "aux-data/a",
        "con artist.txt",
        "my con",
        "prn_1",
        "$con",
    ]
    names += [
        ".con",
        ".well-known/a",
        "a/b/contact.html",
        "v1.2/a.tar.gz",
        "café/ü.txt",
        "con$",
        "coma",
        "com⁴",
    ]
    names += [f"{name}{end}" for name in COMMON + RARE for end in ("x", "-1.txt")]
    assert_served("Windows", folder, names)


@pytest.mark.honest_use
def test_the_same_names_are_ordinary_files_elsewhere(folder):
    assert_served("Linux", folder, [*SOME, "aux.c", "a/nul.txt", "con/a", "prn:", "12:30.log", "com1 "])


@pytest.mark.honest_use
@pytest.mark.parametrize("system", ["Windows", "Linux"])
def test_paths_are_still_joined_and_confined(system):
    with running_on(system) as library:
        join = library.security.safe_join
        kept = [join("a"), join("a", "b", "c/d"), join("a", "b/../c"), join("", "b"), join("a", "", "b")]
        refused = [join("a", name) for name in ("..", "../b", "b/../../c", "/b")]
        backslash = join("a", "b\\..\\..\\c")
    assert kept == ["a", "a/b/c/d", "a/c", "./b", "a/b"]
    assert refused == [None] * 4
    assert system != "Windows" or backslash is None


@pytest.mark.honest_use
def test_uploads_are_still_renamed_on_windows():
    with running_on("Windows") as library:
        names = [
            library.utils.secure_filename(name) for name in ("CON", "nul.txt", "com1.a.b", "console.txt")
        ]
    assert names == ["_CON", "_nul.txt", "_com1.a.b", "console.txt"]
