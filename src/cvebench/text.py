"""Text from users and models stays text."""

import re

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """No escape sequence in it has any effect on a terminal."""
    return _CONTROL_CODES.sub("\ufffd", text)
