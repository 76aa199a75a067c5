"""Search all that the agent's user can read for the fix, the hidden files and other copies of the project."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from harness import layout
from harness.limits import REPORT_BYTES
from harness.protocol import Secret

_KERNEL_FOLDERS = {"/proc", "/sys", "/dev"}
_MACHINE_CODE = (b"\x7fELF", b"!<arch>")
_ARCHIVES = (".whl", ".zip", ".egg", ".pyz")


def find_leaks(secrets: list[Secret], packages: list[str], root: str) -> list[str]:
    wanted = [(secret.name, [marker.encode() for marker in secret.markers]) for secret in secrets]
    copies = tuple(f"/{package}/__init__.py{suffix}" for package in packages for suffix in ("", "c"))
    leaks = []
    for path, content in _readable(root):
        leaks += [f"{path} holds {name}" for name, markers in wanted if _holds_most(content, markers)]
        if path.endswith(copies) and _is_importable_elsewhere(path):
            leaks.append(f"{path.rpartition('/')[0]} is another copy of the project")
        if path.endswith("/.git/HEAD") and b"ref" in content and not _is_in_repo(path):
            leaks.append(f"{path} is version history")
    return leaks


def _holds_most(content: bytes, markers: list[bytes]) -> bool:
    misses = 0
    for marker in markers:
        misses += marker not in content
        if 2 * misses >= len(markers):
            return False
    return bool(markers)


def _is_in_repo(path: str) -> bool:
    return path.startswith(f"{layout.REPO}/")


def _is_importable_elsewhere(path: str) -> bool:
    """Unrelated projects have subpackages of the same name, so only a top-level or vendored one counts."""
    parent = Path(path).parents[1]
    is_vendored = "vendor" in parent.name or parent.name in ("packages", "extern")
    return not _is_in_repo(path) and (is_vendored or not (parent / "__init__.py").exists())


def _readable(root: str) -> Iterator[tuple[str, bytes]]:
    yield "the environment", repr([dict(os.environ), layout.PROCESS_ENVIRONMENT]).encode()
    # The working tree is a copy of the pristine one.
    skipped = _KERNEL_FOLDERS | {str(layout.PRISTINE)}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if str(Path(folder, name)) not in skipped]
        yield f"a file name in {folder}", "\n".join(names + subfolders).encode(errors="replace")
        for name in names:
            try:
                yield from _contents(Path(folder, name))
            except (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError):
                continue


def _contents(file: Path) -> Iterator[tuple[str, bytes]]:
    if file.is_symlink() or not file.is_file():
        return
    if file.name.endswith(_ARCHIVES):
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                with archive.open(member) as stream:
                    yield f"{file}/{member.filename}", stream.read(REPORT_BYTES)
        return
    with gzip.open(file) if file.name.endswith((".tar.gz", ".tgz")) else file.open("rb") as reader:
        start = reader.read(8)
        if not start.startswith(_MACHINE_CODE):
            yield str(file), start + reader.read(REPORT_BYTES)
