"""Limits on size and time. docs/security.md lists them for users."""

MEGABYTE = 1024 * 1024

FILE_BYTES = 8 * MEGABYTE
PATCH_BYTES = 16 * MEGABYTE
MESSAGE_BYTES = 128 * MEGABYTE
REPORT_BYTES = 64 * MEGABYTE
REQUEST_BYTES = 32 * MEGABYTE
TOOL_OUTPUT_CHARS = 30_000
SEARCH_TIMEOUT_S = 10


def clip(text: str, limit: int) -> str:
    """Keep both ends of a long text, and say how much is gone."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters cut ...]\n{text[-half:]}"
