"""Trees from a git repository, through a mirror in the cache."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from cvebench.cache import cache_part
from cvebench.errors import CveBenchError
from cvebench.files import fingerprint

_TIMEOUT_S = 1800


class Mirror:
    def __init__(self, url: str, cache_dir: Path) -> None:
        self.url = url
        self.path = cache_part(cache_dir.resolve(), "git") / fingerprint(url)

    def resolve(self, revision: str) -> str:
        """The commit's full hash. It is fetched if the mirror lacks it."""
        with FileLock(self.path.with_suffix(".lock")):
            if not self.path.is_dir():
                with tempfile.TemporaryDirectory(dir=self.path.parent) as draft:
                    self._git(
                        "clone", "--quiet", "--mirror", "--no-hardlinks", "--", self.url, f"{draft}/git"
                    )
                    Path(draft, "git").rename(self.path)
            # A commit that is on no branch has to be asked for by name.
            for fetch in ((), ("origin",), ("origin", "--", revision.split("^")[0].split("~")[0])):
                if fetch:
                    self.run("fetch", "--quiet", *fetch, check=False)
                if sha := self.run("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}", check=False):
                    return sha
        raise CveBenchError(f"{self.url} has no commit {revision}. Correct the hash.")

    def export(self, revision: str, subdir: str | None, destination: Path) -> None:
        """Not `git archive`, which leaves out what a project marks export-ignore: often its tests."""
        tree = f"{self.resolve(revision)}:{subdir or ''}"
        destination.mkdir()
        with tempfile.TemporaryDirectory() as scratch:
            options = (f"--work-tree={destination.resolve()}", "-c", "core.autocrlf=false")
            self.run(*options, "read-tree", "--reset", "-u", tree, index=f"{scratch}/index")

    def run(self, *arguments: str, check: bool = True, index: str | None = None) -> str:
        return self._git(f"--git-dir={self.path}", *arguments, check=check, index=index)

    def _git(self, *arguments: str, check: bool = True, index: str | None = None) -> str:
        if shutil.which("git") is None:
            raise CveBenchError(f"Fetching {self.url} needs git. Install it.")
        environment = {
            **os.environ,
            "GIT_TERMINAL_PROMPT": "0",
            **({"GIT_INDEX_FILE": index} if index else {}),
        }
        try:
            git = subprocess.run(
                ["git", *arguments], env=environment, capture_output=True, timeout=_TIMEOUT_S, check=False
            )
        except subprocess.TimeoutExpired as error:
            raise CveBenchError(f"git took over {_TIMEOUT_S} s on {self.url}. Check the network.") from error
        if check and git.returncode != 0:
            reason = " ".join(git.stderr.decode(errors="replace").split())
            raise CveBenchError(f"git failed on {self.url}: {reason} Check the address and the network.")
        return git.stdout.decode(errors="replace").strip() if git.returncode == 0 else ""
