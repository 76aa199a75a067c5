"""Check a model's call against the tool's description, and run it."""

import contextlib
import json
import re
import shlex
from collections.abc import Callable
from typing import Any

from harness.bench.scope import Scope
from harness.limits import TOOL_OUTPUT_CHARS, clip
from harness.protocol import CallReport, ToolCall
from harness.runner import PytestRunner
from harness.task import ToolError
from harness.task.commands import run_command
from harness.task.editing import create_file, delete_file, edit_file
from harness.task.notices import notices
from harness.task.paths import inside
from harness.task.reading import list_files, read_file, search_in_files
from harness.task.specs import ToolSpec, tool_specs
from harness.task.testing import run_pytest
from harness.workspace import Workspace

_TYPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "string": ("a string", lambda value: isinstance(value, str)),
    "integer": ("an integer", lambda value: type(value) is int),
    "array": (
        "a list of strings",
        lambda value: isinstance(value, list) and all(isinstance(item, str) for item in value),
    ),
}
_FILE_TOOLS: tuple[Callable[..., str], ...] = (
    list_files,
    read_file,
    search_in_files,
    edit_file,
    create_file,
    delete_file,
)
_NOTICE_CHARS = 500


class Toolbox:
    def __init__(
        self, workspace: Workspace, runner: PytestRunner, scope: Scope, *, has_shell: bool = False
    ) -> None:
        self._specs = {spec.name: spec for spec in tool_specs(has_shell=has_shell)}
        self._scope = scope
        self.workspace = workspace
        self._tools = {tool.__name__: tool for tool in _FILE_TOOLS}
        self._tools["run_pytest"] = lambda workspace, args=(): run_pytest(workspace, runner, args)
        self._tools["run_command"] = lambda workspace, command: run_command(
            workspace, runner.allowance, command
        )

    def run(self, call: ToolCall) -> CallReport:
        before = self.workspace.patch()
        try:
            output, is_error = self._run(call), False
        except (ToolError, ValueError) as error:
            output, is_error = f"Error: {error}", True
        except OSError as error:
            output, is_error = f"Error: {error.strerror}. Nothing was changed.", True
        except (MemoryError, RecursionError):
            output, is_error = "Error: That is too large or too deeply nested. Try something smaller.", True
        after = self.workspace.patch()
        return CallReport(
            clip(output, TOOL_OUTPUT_CHARS + _NOTICE_CHARS), is_error, None if after == before else after
        )

    def _run(self, call: ToolCall) -> str:
        if call.error:
            raise ToolError(call.error)
        if call.name not in self._specs:
            raise ToolError(f"There is no tool named {call.name!r}. The tools are {', '.join(self._specs)}.")
        arguments = {name: value for name, value in call.arguments.items() if value is not None}
        arguments = _converted(self._specs[call.name], arguments)
        _check_arguments(self._specs[call.name], arguments)
        output = self._tools[call.name](self.workspace, **arguments)
        if not call.edits or "path" not in arguments:
            return output
        return "\n".join(
            [output, *notices(self.workspace, self._scope, inside(self.workspace, arguments["path"]))]
        )


def _converted(spec: ToolSpec, arguments: dict[str, Any]) -> dict[str, Any]:
    """Some servers give every argument as a string, and some every number as a float."""
    converted = dict(arguments)
    for name, value in arguments.items():
        kind = spec.parameters["properties"].get(name, {}).get("type")
        if kind == "integer" and (number := re.fullmatch(r"\s*(-?[0-9]{1,9})(\.0*)?\s*", str(value))):
            converted[name] = int(number[1])
        elif kind == "array" and isinstance(value, str):
            with contextlib.suppress(ValueError):
                converted[name] = json.loads(value) if value.lstrip().startswith("[") else shlex.split(value)
    return converted


def _check_arguments(spec: ToolSpec, arguments: dict[str, Any]) -> None:
    properties = spec.parameters["properties"]
    problems = [f"'{name}' is missing" for name in spec.parameters["required"] if name not in arguments]
    for name, value in arguments.items():
        if name not in properties:
            problems.append(f"there is no argument '{name}'")
            continue
        wanted, fits = _TYPES[properties[name]["type"]]
        if not fits(value):
            problems.append(f"'{name}' must be {wanted}")
    if problems:
        raise ToolError(f"{'; '.join(problems)}. Call {spec.name}({', '.join(properties)}).")
