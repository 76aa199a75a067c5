"""Taking keys and the host's paths out of what will be published."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from cvebench.files import fingerprint
from cvebench.models.routing import redact, unguessable
from cvebench.resources import ROOT
from cvebench.results.records import Result

_HIDDEN = "[path]"
_PART = r"""[^\s/\\'"`:,;()<>\[\]]+"""
_START = r"(?:(?<![\w./\\~\]])(?:~[\w-]*/|(?:\.\./)+|/|[A-Za-z]:\\)|(?<=://)/)"
_ANY_PATH = re.compile(rf"{_START}(?:{_PART}[/\\])*({_PART})")
_BELOW_HIDDEN = re.compile(rf"{re.escape(_HIDDEN)}/(?:{_PART}/)*({_PART})")
_URL_LOGIN = re.compile(r"(?<=://)[^\s/@]+@")
_PATH_WORD = re.compile(r"(--[\w-]+=)?((?:[/~]|\.\./|[A-Za-z]:\\).*)", re.DOTALL)
_WRITTEN_BY_THE_HOST = ("failure_detail", "environment", "metadata", "worktree")


class Scrubber:
    """Text that the host wrote loses every path. Text from a sandbox or a model loses only folders that are
    known to be the host's, because a patch or a test may well speak of `/etc/passwd`."""

    def __init__(self, secrets: Sequence[str], run_dirs: Iterable[Path], commands: Iterable[str]) -> None:
        self._secrets, self._unguessable = secrets, unguessable(secrets)
        folders = [Path.home(), Path.cwd(), ROOT, Path(sys.prefix), user_cache_path(), *run_dirs]
        words = (word for command in commands for word in _words(command))
        folders += [Path(match[2]) for match in map(_PATH_WORD.fullmatch, words) if match]
        spellings = {spelling for folder in folders for spelling in (folder.absolute(), folder.resolve())}
        # A folder such as /root or /tmp says nothing about this host, and a sandbox has one too.
        names = sorted((str(path) for path in spellings if len(path.parts) > 2), key=len, reverse=True)
        self._folders = names
        self._known = re.compile(rf"(?:{'|'.join(map(re.escape, names))})(?![\w-])")

    def result(self, result: Result) -> Result:
        fields = result.model_dump(mode="json")
        fields["model_id"] = self.model_id(result.model_id)
        for turn in fields["turns"]:
            turn["served_model"] = turn["served_model"] and self.model_id(turn["served_model"])
        for name in _WRITTEN_BY_THE_HOST:
            fields[name] = _each_string(fields[name], self.host_text)
        for name in fields.keys() - {"model_id", *_WRITTEN_BY_THE_HOST}:
            fields[name] = _each_string(fields[name], self.text)
        return Result.model_validate(fields)

    def model_id(self, model_id: str) -> str:
        """A local model is often named by its file. Two such models must stay two."""
        clean = self.host_text(model_id)
        return clean if clean == model_id else f"{clean}~{fingerprint(model_id)[:6]}"

    def command(self, command: str) -> str:
        words = []
        for word in _words(command):
            match = _PATH_WORD.fullmatch(word)
            words.append(f"{match[1] or ''}PATH" if match else self.host_text(word))
        return shlex.join(words)

    def host_text(self, text: str) -> str:
        text = _URL_LOGIN.sub("", self.text(redact(text, self._secrets)))
        return _ANY_PATH.sub(rf"{_HIDDEN}/\1", _BELOW_HIDDEN.sub(rf"{_HIDDEN}/\1", text))

    def text(self, text: str) -> str:
        text = redact(text, self._unguessable)
        return self._known.sub(_HIDDEN, text) if any(name in text for name in self._folders) else text


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return command.split()


def _each_string(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_each_string(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key): _each_string(item, change) for key, item in value.items()}
    return value
