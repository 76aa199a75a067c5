"""Both sides of a task, in the host's cache, and what differs between them."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from filelock import FileLock

from cvebench.cache import cache_part
from cvebench.errors import CveBenchError
from cvebench.files import fingerprint
from cvebench.seals import is_intact, seal
from cvebench.tasks.archive import unpack
from cvebench.tasks.formats import MARK, Meta, Reference, ReleaseFile
from cvebench.tasks.git import Mirror
from cvebench.tasks.reference import REFERENCE_FILE, edited_files
from harness.bench.scope import is_test
from harness.patch.make import diff_file


@dataclass
class Source:
    """Each side is fetched when it is first needed."""

    meta: Meta
    task_folder: Path
    cache_dir: Path
    own_reference: Reference | None = None

    @cached_property
    def vulnerable(self) -> Path:
        release = self.meta.release
        return (
            self._release(release.package, release.vulnerable)
            if release
            else self._commit(self.vulnerable_sha)
        )

    @cached_property
    def fixed(self) -> Path:
        release = self.meta.release
        return self._release(release.package, release.fixed) if release else self._commit(self.fixed_sha)

    @property
    def fixed_sha(self) -> str:
        return self.meta.repo.fixed_sha or ""

    @property
    def vulnerable_sha(self) -> str:
        return self.meta.repo.vulnerable_sha or f"{self.fixed_sha}^"

    @cached_property
    def mirror(self) -> Mirror:
        """A relative path counts from the task's folder."""
        local = self.task_folder / Path(self.meta.repo.url).expanduser()
        return Mirror(str(local.resolve()) if local.exists() else self.meta.repo.url, self.cache_dir)

    @cached_property
    def changed_files(self) -> list[str]:
        return differing_files(self.vulnerable, self.fixed)

    @cached_property
    def fix_files(self) -> list[str]:
        """Those that the reference fix changes."""
        return self.own_reference.paths if self.own_reference else self.upstream_fix_files

    @cached_property
    def upstream_fix_files(self) -> list[str]:
        if self.meta.fix_files is None:
            return [path for path in self.changed_files if not is_test(path, self.meta.tests)]
        return [path for path in self.meta.fix_files if not path.startswith(MARK)]

    def read_vulnerable(self, path: str) -> bytes | None:
        return read_file(self.vulnerable / path)

    def sides(self, path: str) -> tuple[bytes | None, bytes | None]:
        """A file before and after the maintainers' fix; `None` where it does not exist."""
        return self.read_vulnerable(path), read_file(self.fixed / path)

    def reference_sides(self, path: str) -> tuple[bytes | None, bytes | None]:
        """One of `fix_files`, before and after the reference fix."""
        if self.own_reference is None:
            return self.sides(path)
        return self.read_vulnerable(path), edited_files(self.own_reference, self.read_vulnerable)[path]

    def reference_patch(self) -> str:
        diffs = {path: diff_file(path, *self.reference_sides(path)) for path in self.fix_files}
        if unchanged := [path for path, diff in diffs.items() if not diff]:
            place = REFERENCE_FILE if self.own_reference else "'fix_files'"
            raise CveBenchError(f"The two sides do not differ in {unchanged[0]}. Correct {place}.")
        return "".join(diffs.values())

    def maintainer_test_files(self) -> dict[str, bytes]:
        """The tests, and their support files, that the fixed side adds or changes."""
        named = {test_id.split("::")[0] for test_id in self.meta.maintainer_tests}
        paths = (path for path in self.changed_files if path in named or is_test(path, self.meta.tests))
        return {path: content for path in paths if (content := read_file(self.fixed / path)) is not None}

    def _release(self, package: str, file: ReleaseFile) -> Path:
        return self._cached(file.sha256, partial(self._fetch_release, package, file))

    def _fetch_release(self, package: str, file: ReleaseFile, destination: Path) -> None:
        from cvebench.tasks.index import find_release

        archive = destination.with_name("archive")
        if (actual := find_release(package, file.version).download(archive)) != file.sha256:
            raise CveBenchError(
                f"{package} {file.version} has the SHA-256 {actual}, not the {file.sha256} that "
                f"{self.task_folder / 'meta.json'} pins. Correct the pin, or check your package index."
            )
        unpack(archive, destination, f"{package} {file.version}")

    def _commit(self, revision: str) -> Path:
        subdir = self.meta.repo.subdir
        key = fingerprint(self.mirror.url, revision, subdir)
        return self._cached(key, partial(self.mirror.export, revision, subdir))

    def _cached(self, key: str, fetch: Callable[[Path], None]) -> Path:
        tree = cache_part(self.cache_dir, "sources") / key
        with FileLock(tree.with_suffix(".lock")):
            if not is_intact(tree):
                with tempfile.TemporaryDirectory(dir=tree.parent) as draft:
                    fetch(Path(draft, "tree"))
                    shutil.rmtree(tree, ignore_errors=True)
                    Path(draft, "tree").rename(tree)
                seal(tree)
        return tree


def list_tree(root: Path) -> set[str]:
    """The plain files under a folder. Links are not followed or listed."""
    files = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    return {file.relative_to(root).as_posix() for file in files if not file.is_symlink()}


def differing_files(old: Path, new: Path) -> list[str]:
    before, after = list_tree(old), list_tree(new)
    same = {path for path in before & after if filecmp.cmp(old / path, new / path, False)}
    return sorted((before | after) - same)


def read_file(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() and not file.is_symlink() else None
