"""Source releases from the package index that pip is set up to use."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import requests
from packaging.utils import canonicalize_version
from packaging.version import InvalidVersion, Version
from pypi_simple import PYPI_SIMPLE_ENDPOINT, NoSuchProjectError, PyPISimple
from requests.adapters import HTTPAdapter, Retry

from cvebench.errors import CveBenchError
from cvebench.network import network_settings
from cvebench.tasks.archive import ARCHIVE_BYTES
from harness.limits import MEGABYTE

_TIMEOUT_S = 120


@dataclass(frozen=True)
class SourceRelease:
    package: str
    version: str
    day: date | None
    """Of its upload, in UTC. Some indexes do not tell."""
    url: str = field(repr=False)

    def download(self, destination: Path) -> str:
        """Returns the file's SHA-256. None of its code is run, as it would be by `pip download`."""
        digest = hashlib.sha256()
        with (
            _session(f"{self.package} {self.version}") as session,
            session.get(self.url, stream=True, timeout=_TIMEOUT_S) as response,
            destination.open("wb") as file,
        ):
            response.raise_for_status()
            for chunk in response.iter_content(MEGABYTE):
                digest.update(chunk)
                file.write(chunk)
                if file.tell() > ARCHIVE_BYTES:
                    raise CveBenchError(
                        f"A source release passes the limit of {ARCHIVE_BYTES // MEGABYTE} MB."
                    )
        return digest.hexdigest()


def find_release(package: str, version: str) -> SourceRelease:
    wanted = canonicalize_version(version)
    for release in _source_releases(package):
        if canonicalize_version(release.version) == wanted:
            return release
    raise CveBenchError(f"The package index has no source release {package} {version}. Check both names.")


def final_releases(package: str) -> list[SourceRelease]:
    """Without pre-releases, and lowest version first."""
    found: dict[Version, SourceRelease] = {}
    for release in _source_releases(package):
        with suppress(InvalidVersion):
            found.setdefault(Version(release.version), release)
    if not found:
        raise CveBenchError(f"The package index has no source release of {package}. Check the name.")
    return [found[version] for version in sorted(found) if not version.is_prerelease]


def release_before(releases: list[SourceRelease], fixed: SourceRelease) -> SourceRelease | None:
    """The highest below it that was out by then, since a later one may have had the fix backported."""
    earlier = (
        release
        for release in reversed(releases)
        if Version(release.version) < Version(fixed.version)
        and (release.day or date.min) <= (fixed.day or date.max)
    )
    return next(earlier, None)


def _source_releases(package: str) -> Iterator[SourceRelease]:
    """A later index is asked only when its releases are wanted."""
    settings = network_settings().pip
    for index in [
        settings.get("PIP_INDEX_URL", PYPI_SIMPLE_ENDPOINT),
        *settings.get("PIP_EXTRA_INDEX_URL", "").split(),
    ]:
        files = []
        with _session(package) as session, suppress(NoSuchProjectError):
            files = PyPISimple(index, session=session).get_project_page(package, timeout=_TIMEOUT_S).packages
        for file in files:
            if file.package_type == "sdist" and file.version:
                yield SourceRelease(
                    package, file.version, file.upload_time and file.upload_time.date(), file.url
                )


@contextmanager
def _session(wanted: str) -> Iterator[requests.Session]:
    bundle = network_settings().ca_bundle
    with requests.Session() as session:
        session.verify = str(bundle) if bundle else True
        session.mount(
            "https://", HTTPAdapter(max_retries=Retry(3, backoff_factor=1, status_forcelist=(502, 503)))
        )
        try:
            yield session
        except requests.RequestException as error:
            # The error's own text could hold the index's password.
            raise CveBenchError(
                f"Cannot download {wanted} ({type(error).__name__}). Check the network, and pip's index, proxy and "
                "certificate settings."
            ) from error
