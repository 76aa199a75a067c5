"""How much of a suite something covers, in the same words everywhere."""


def describe_coverage(tasks: int, suite: str | None = None, suite_size: int | None = None) -> str:
    total = suite_size or tasks
    counted = f"{total:,} task{'' if total == 1 else 's'}"
    return f"{tasks:,} of {counted} of {suite}" if suite else counted
