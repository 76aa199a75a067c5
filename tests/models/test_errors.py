import pytest

from cvebench.models.errors import Fault, classify


@pytest.mark.parametrize(
    ("status", "error", "fault"),
    [
        (
            429,
            {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
            "no_credit",
        ),
        (400, {"message": "You have reached your specified API usage limits."}, "no_credit"),
        (429, {"code": "project_spend_limit_exceeded"}, "no_credit"),
        (200, {"code": "402"}, "no_credit"),
        (402, {"metadata": {"limit_source": "openrouter_in_flight_budget"}}, "rate_limit"),
        (429, {"code": "rate_limit_exceeded", "message": "Request too large for gpt-5.5"}, "too_large"),
        (413, {"code": "rate_limit_exceeded", "message": "Limit 6000, Requested 40000"}, "too_large"),
        (413, {"type": "request_too_large"}, "context_full"),
        (413, "<html>Request Entity Too Large</html>", "rejected"),
        (429, {"type": "budget_exceeded"}, "no_credit"),
        (400, {"message": "Budget has been exceeded! Current cost: 11"}, "no_credit"),
        (429, {"code": "429", "message": "ExceededBudget: User=a over budget."}, "no_credit"),
        (
            400,
            {"message": "The input (9 tokens) is longer than the model's context length (8)."},
            "context_full",
        ),
        (400, "This model's maximum prompt length is 8 but the request contains 9 tokens.", "context_full"),
        (
            400,
            {"message": "The input token count (9) exceeds the maximum number allowed (8)."},
            "context_full",
        ),
        (400, {"code": "tool_use_failed"}, "malformed_call"),
        (500, "error parsing tool call: raw='{'", "malformed_call"),
        (400, {"message": "anthropic-workspace-id is required"}, "no_workspace"),
        (403, {"metadata": {"reasons": ["flagged"]}}, "policy_block"),
        (403, {"param": "access_programs.cyber"}, "policy_block"),
        (403, {"code": "model_not_found"}, "unknown_model"),
        (400, {"message": "a/b is not a valid model ID"}, "unknown_model"),
        (400, {"code": 400, "type": "exceed_context_size_error"}, "context_full"),
        (400, {"message": "This model's maximum context length is 4096 tokens."}, "context_full"),
        (400, {"code": "unsupported_value", "param": "reasoning.effort"}, "effort_refused"),
        (500, {"message": "We are making every effort to recover."}, "outage"),
        (502, {"availability": {"retryable": False}}, "rejected"),
        (404, {"availability": {"retryable": True}}, "overloaded"),
        (200, {"type": "invalid_request_error"}, "rejected"),
        (200, {"message": "Something broke."}, "outage"),
    ],
)
def test_errors_that_look_alike_are_told_apart(status, error, fault):
    assert classify({"error": error}, status).fault is Fault(fault)
