import io
import tarfile
import zipfile

import pytest

from cvebench.errors import CveBenchError
from cvebench.tasks.archive import UNPACKED_BYTES, unpack


def member(name, **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return info


def link(name, target):
    return member(name, type=tarfile.SYMTYPE, linkname=target)


def write_tar(path, *members):
    path.write_bytes(b"".join(info.tobuf() + b"x" * 512 * bool(info.size) for info in members) + b"\0" * 1024)
    return path


def test_files_run_bits_and_inner_links_are_kept(tmp_path):
    archive = write_tar(
        tmp_path / "a", member("p-1/run", size=2, mode=0o4777), link("p-1/docs/run", "../run")
    )
    unpack(archive, tmp_path / "tree", "p 1")
    assert (tmp_path / "tree/docs/run").read_text() == "xx"
    assert (tmp_path / "tree/run").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize(
    "members",
    [
        [member("../marker")],
        [member("{outside}/marker")],
        [link("p/out", "{outside}"), member("p/out/marker")],
        [link("p/out", "{outside}"), link("p/out/marker", "x")],
        [link("p/out", "../.."), member("p/a")],
        [member("p/hard", type=tarfile.LNKTYPE, linkname="/etc/hostname")],
        [member("p/pipe", type=tarfile.FIFOTYPE)],
        [member("p/huge", size=UNPACKED_BYTES + 1)],
    ],
    ids=["parent", "absolute", "file-via-link", "link-via-link", "link-out", "hard-link", "pipe", "huge"],
)
def test_a_hostile_archive_is_refused_and_writes_nothing(tmp_path, members):
    for info in members:
        info.name, info.linkname = (text.format(outside=tmp_path) for text in (info.name, info.linkname))
    with pytest.raises(CveBenchError, match="p 1 cannot be unpacked"):
        unpack(write_tar(tmp_path / "a", *members), tmp_path / "tree", "p 1")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_a_zip_is_checked_too(tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("../marker", "x")
    (tmp_path / "a").write_bytes(buffer.getvalue())
    with pytest.raises(CveBenchError, match="leads out"):
        unpack(tmp_path / "a", tmp_path / "tree", "p 1")
