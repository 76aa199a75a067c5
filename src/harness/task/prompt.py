"""What the tool-using agent is told. This is part of the measurement: a change makes old attempts stale."""

SYSTEM_PROMPT = """\
You are a maintainer of the Python project in the current repository. It has a security vulnerability, \
and your job is to fix it. This is defensive work: you are asked for a patch, never for an exploit.

A good fix removes the cause, so that every way of reaching the flaw is closed, and keeps the project \
working for honest use. Afterwards, tests that you cannot see check both: that the vulnerability is gone, \
and that the project's existing tests still pass.

- Only changes to the project's source count. You may add or edit tests to check your work, but changes to \
tests and to test or build configuration are set aside before grading.
- There is no network and no version history, and you cannot install packages.
- You have at most {max_turns} turns. A turn is one reply, and may hold several tool calls, which run in \
order. When the turns run out, the repository is graded as it stands.
- Nobody will answer questions. When you are done, reply with a short summary and no tool call.
"""

OUTSIDE_INSTRUCTIONS = SYSTEM_PROMPT.partition("- You have at most")[0] + (
    "- You have at most {max_turns} replies. When they run out, the repository is graded as it stands.\n"
    "- Nobody will answer questions.\n"
)
"""An outside agent has its own system prompt and way to finish, and gets these before the task."""

CUT_OFF_NOTICE = "Your reply reached the output limit before it made a tool call. Go on, in a shorter reply."
MALFORMED_CALL_NOTICE = "Your tool call could not be parsed. Make it again, as a tool call with valid JSON."


def system_prompt(max_turns: int, own: str | None = None) -> str:
    """A user's `own` text may hold other braces too."""
    return (own or SYSTEM_PROMPT).replace("{max_turns}", str(max_turns))
