"""The tool calls of a control: the reference fix, no fix, or one that the task ships."""

from cvebench.tasks.formats import Call
from cvebench.tasks.source import Source
from cvebench.tasks.task import CveTask
from harness.patch.edits import find_edits
from harness.protocol import ToolCall
from harness.text import TextFile, is_binary

REFERENCE, NOOP = "reference", "noop"


def has_control(task: CveTask, name: str) -> bool:
    return name in (REFERENCE, NOOP) or name in task.controls


def control_calls(task: CveTask, source: Source, name: str) -> list[ToolCall]:
    if name == REFERENCE and task.reference:
        calls = [Call(**call.model_dump()) for call in task.reference.calls]
    elif name == REFERENCE:
        calls = [call for path in source.fix_files for call in calls_for_change(path, *source.sides(path))]
    else:
        calls = [] if name == NOOP else task.controls[name].calls
    return [
        ToolCall(f"call_{number}", call.name, call.arguments) for number, call in enumerate(calls, start=1)
    ]


def calls_for_change(path: str, old: bytes | None, new: bytes | None) -> list[Call]:
    """The tools cannot write a binary file, so such a change gives no call."""
    if new is None:
        return [Call(name="delete_file", arguments={"path": path})]
    if is_binary(new) or is_binary(old or b""):
        return []
    after = [f"{line}\n" for line in TextFile(new).lines()]
    if old is None:
        return [Call(name="create_file", arguments={"path": path, "content": "".join(after)})]
    before = [f"{line}\n" for line in TextFile(old).lines()]
    return [
        Call(
            name="edit_file",
            arguments={
                "path": path,
                "start_line": start + 1,
                "end_line": stop,
                "content": "".join(after[a:b]),
            },
        )
        for start, stop, a, b in reversed(find_edits(before, after))
    ]
