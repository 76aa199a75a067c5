"""A smaller output allowance, for a server that refuses the one asked for."""

import re

LEAST_TOKENS = 256
"""A window with less room than this is full."""
_MARGIN_TOKENS = 16
_LEAST_SIZE = 600
"""Above every HTTP status."""
_MENTION = r"max[_ ](completion_|output_|new_)?tokens|in the (completion|output)|(output|completion) tokens"


def smaller_allowance(message: str, allowance: int) -> int | None:
    """None if the refusal is not about the allowance, or if no useful one is left.

    Servers word it in many ways, so this goes by the numbers. A wrong guess costs only another refusal.
    """
    digits = re.findall(r"(?<![\w.-])\d{1,9}\b", re.sub(r"(?<=\d),(?=\d{3}\b)", "", message))
    numbers = {int(number) for number in digits}
    totals = {number for number in numbers if number - allowance in numbers - {0}}
    is_mentioned = allowance in numbers or totals or re.search(_MENTION, message, re.IGNORECASE)
    sizes = sorted(number for number in numbers - totals - {allowance} if number >= _LEAST_SIZE)
    # With no size in it, it is about the parameter itself.
    if not is_mentioned or not (
        sizes or allowance in numbers or re.search("too (large|high)|exceed", message)
    ):
        return None
    # Two sizes are the prompt and the window. One is a cap.
    room = sizes[-1] - sizes[-2] - _MARGIN_TOKENS if len(sizes) > 1 else sizes[0] if sizes else allowance
    # Some servers give only a lower bound for the prompt, which would leave nearly the same allowance.
    smaller = room if room <= 0.95 * allowance else allowance // 2
    return smaller if smaller >= LEAST_TOKENS else None
