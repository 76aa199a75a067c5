"""What can go wrong with a request, in the same terms for every provider."""

import re
from enum import StrEnum
from typing import Any

from cvebench.errors import InfraError


class Fault(StrEnum):
    RATE_LIMIT = "rate_limit"
    OVERLOADED = "overloaded"
    OUTAGE = "outage"
    UNREACHABLE = "unreachable"
    MALFORMED = "malformed"
    SILENCE = "silence"
    HARD_TIMEOUT = "hard_timeout"
    NO_CREDIT = "no_credit"
    BAD_KEY = "bad_key"
    UNKNOWN_MODEL = "unknown_model"
    EFFORT_REFUSED = "effort_refused"
    NO_WORKSPACE = "no_workspace"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    TOO_LARGE = "too_large"
    MALFORMED_CALL = "malformed_call"
    REJECTED = "rejected"
    POLICY_BLOCK = "policy_block"
    CONTEXT_FULL = "context_full"
    NO_CLIENT = "no_client"
    INTERRUPTED = "interrupted"


class RequestFailed(Exception):
    """Stays inside this package: its text is the provider's and may hold a key."""

    def __init__(self, fault: Fault, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after_s = retry_after_s
        self.parameter = ""
        """The one that the provider blames."""
        self.code: str | None = None
        self.status = 200
        self.error: dict[str, Any] = {}
        """As the provider sent it."""


class Rejected(InfraError):
    """The provider turned one request away, and sending it again would not help."""

    def __init__(self, message: str, failure: RequestFailed) -> None:
        super().__init__(message, reason="provider_unavailable")
        self.failure = failure


class HardTimeout(InfraError):
    """Requests kept running into the hard deadline."""

    def __init__(self, message: str) -> None:
        super().__init__(message, reason="provider_unavailable")


# Both tables are in order of precedence: an empty account, for one, also answers as a rate limit.
_BY_CODE = {
    Fault.POLICY_BLOCK: r"(cyber|bio)_policy|(misalignment|content)_policy_violation|content_filter|refusal",
    Fault.NO_CREDIT: r"insufficient_quota|credit_balance_exhausted|billing_(not_active|error)"
    r"|payment_required|\w+_spend_limit_(reached|exceeded)|organization_usage_limit_exceeded|budget_exceeded",
    Fault.MALFORMED_CALL: r"tool_use_failed|output_parse_failed|malformed_(function|tool)_call",
    Fault.CONTEXT_FULL: r"context_length_exceeded|exceed_context_size_error|request_too_large",
    Fault.UNKNOWN_MODEL: r"model_not_found",
    Fault.BAD_KEY: r"invalid_api_key|authentication_error",
    Fault.RATE_LIMIT: r"rate_limit_(exceeded|error)|slow_down",
    Fault.OVERLOADED: r"overloaded_error|provider_overloaded|server_is_overloaded",
}
_BY_WORDING = {
    Fault.POLICY_BLOCK: r"access_programs\.cyber|violating our usage policy",
    Fault.NO_CREDIT: r"credit balance is too low|you have reached your specified"
    r"|budget has been exceeded|exceeded.?budget|budget.exceeded",
    Fault.NO_WORKSPACE: r"anthropic-workspace-id",
    Fault.MALFORMED_CALL: r"(error parsing|failed to parse|could not parse) (the )?(tool|function).call"
    r"|failed to call a function|tool call validation failed|malformed.function.call",
    Fault.CONTEXT_FULL: r"(prompt|input) is too long|maximum (context|model|prompt) length"
    r"|(exceed(s|ed)?|longer than|too (large|long) for) (the |this )?(model.s )?(available |maximum )?context"
    r"|context.?(size|length|window).?(has been |is )?exceeded|input token count.* exceeds the maximum",
    Fault.UNKNOWN_MODEL: r"not a valid model|unknown model|model \S+ (does not exist|not found)",
    Fault.EFFORT_REFUSED: r"(reasoning|output_config)[._ ]effort|effort (parameter|level)|adaptive thinking",
}
_BY_STATUS = {
    401: Fault.BAD_KEY,
    402: Fault.NO_CREDIT,
    403: Fault.FORBIDDEN,
    404: Fault.NOT_FOUND,
    408: Fault.OUTAGE,
    409: Fault.OUTAGE,
    429: Fault.RATE_LIMIT,
    503: Fault.OVERLOADED,
    529: Fault.OVERLOADED,
}


def classify(body: object, status: int = 200, retry_after_s: float | None = None) -> RequestFailed:
    """Make sense of an error, whether it came with its own status or inside an HTTP 200."""
    body = body[0] if isinstance(body, list) and body else body  # Gemini wraps its error in a list.
    error = _part(body, "error") or (body if isinstance(body, dict) else {})
    message = str(error.get("message") or error.get("error") or body or "no explanation")
    if status == 200 and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    fault = _fault(error, message, status)
    if _part(error, "availability").get("retryable") is False and fault in (Fault.OUTAGE, Fault.OVERLOADED):
        fault = Fault.REJECTED
    failure = RequestFailed(fault, message if status == 200 else f"HTTP {status}: {message}", retry_after_s)
    failure.parameter = str(error.get("param") or "")
    failure.code = error["code"] if isinstance(error.get("code"), str) else None
    failure.status, failure.error = status, error
    return failure


def _fault(error: dict[str, Any], message: str, status: int) -> Fault:
    metadata = _part(error, "metadata")
    if metadata.get("limit_source") == "openrouter_in_flight_budget":
        return Fault.RATE_LIMIT
    if status == 403 and metadata.get("reasons"):
        return Fault.POLICY_BLOCK
    codes = [_part(error, "details").get("error_code"), metadata.get("error_type")]
    codes += [error.get("code"), error.get("type")]
    wording = f"{message} {error.get('param')} {metadata.get('raw')}"
    by_code = [fault for fault, known in _BY_CODE.items() if any(re.fullmatch(known, str(c)) for c in codes)]
    by_wording = [fault for fault, known in _BY_WORDING.items() if re.search(known, wording, re.IGNORECASE)]
    if status == 429 or Fault.RATE_LIMIT in by_code:
        if Fault.NO_CREDIT in by_wording:
            return Fault.NO_CREDIT
        if status == 413 or message.startswith("Request too large"):
            return Fault.TOO_LARGE  # Above the account's tokens a minute, so waiting cannot help.
    if by_code:
        return by_code[0]
    if by_wording and status in (200, 400, 403, 413, 422, 500):
        return by_wording[0]
    if _part(error, "availability").get("retryable") is True:
        return Fault.RATE_LIMIT if status == 429 else Fault.OVERLOADED
    if status == 200 and "invalid_request_error" in codes:
        return Fault.REJECTED
    return _BY_STATUS.get(status, Fault.REJECTED if 300 <= status < 500 else Fault.OUTAGE)


def _part(value: object, key: str) -> dict[str, Any]:
    part = value.get(key) if isinstance(value, dict) else None
    return part if isinstance(part, dict) else {}
