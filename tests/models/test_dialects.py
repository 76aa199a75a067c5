"""Servers as they really answer."""

import json
from contextlib import nullcontext

import pytest

from cvebench.errors import CutOff, InfraError
from cvebench.models.allowance import smaller_allowance
from cvebench.models.interface import ToolResult, Usage
from cvebench.models.wire.base import openai_usage
from tests.support.provider_server import Raw, Say, in_order

CALL = {"index": 0, "id": "c1", "function": {"name": "read_file", "arguments": '{"path": "a"}'}}
USAGE = {"prompt_tokens": 9, "completion_tokens": 1}


def refusal(message, status=400, **fields):
    return Raw(json.dumps({"error": {"message": message, **fields}}), status)


def stream(*events):
    return Raw(
        "".join(f"data: {json.dumps(e)}\n\n" for e in events) + "data: [DONE]\n\n", 200, "text/event-stream"
    )


def chunk(finish_reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}


@pytest.mark.parametrize(
    ("message", "smaller"),
    [
        (
            "maximum context length is 40960. You requested 46000 (14000 in the messages, 32000 in the completion)",
            26944,
        ),
        ("input length and `max_tokens` exceed context limit: 14,000 + 32,000 > 40,960", 26944),
        ("Error code: 400 - max_tokens must be in the range [1, 8192]", 8192),
        (
            "The context is 40960 tokens. You requested 32000 output tokens and at least 8961 input tokens",
            16000,
        ),
        ("max_tokens is too large", 16000),
        (
            "maximum context length is 40960. You requested 72900 (40900 in the messages, 32000 in the completion)",
            None,
        ),
        ("prompt is too long: 210000 tokens > 200000 maximum", None),
        ("Unknown parameter: max_tokens", None),
    ],
)
def test_the_allowance_that_fits(message, smaller):
    assert smaller_allowance(message, 32000) == smaller


@pytest.mark.parametrize(("prompt", "end"), [(14000, "finished"), (42000, "context_full")])
def test_a_window_too_small_for_the_allowance(rig, model, prompt, end):
    def script(request):
        asked = request.body.get("max_tokens") or request.body["max_output_tokens"]
        said = f"The maximum context length is 40960 tokens, but you requested {prompt} + {asked}."
        return refusal(said) if prompt + asked > 40960 else Say("Hi.")

    reply = rig(script).converse(model).send("Go.")
    assert reply.end == end
    assert end == "context_full" or reply.adaptations == ["max_tokens 26944"]


@pytest.mark.parametrize(
    ("model", "key", "said", "adaptation"),
    [
        (
            "local:m",
            "max_tokens",
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            "max_completion_tokens for max_tokens",
        ),
        ("local:m", "stream_options", "Extra inputs are not permitted: stream_options", "no stream_options"),
        (
            "openai:gpt-4.1",
            "include",
            "Encrypted content is not supported with this model.",
            "no encrypted reasoning",
        ),
        (
            "openai:m",
            "reasoning",
            "Verify your organization to generate reasoning summaries.",
            "no reasoning summary",
        ),
        (
            "anthropic:m",
            "cache_control",
            "cache_control: Extra inputs are not permitted",
            "no prompt caching",
        ),
    ],
)
def test_the_probe_learns_which_option_is_refused(rig, model, key, said, adaptation):
    run = rig(lambda request: refusal(said) if key in request.body else Say("OK"))
    assert run.probe(model) is None
    assert run.converse(model).send("Go.").adaptations == [adaptation]
    assert len(run.server.requests) == 3


def test_a_workspace_is_asked_for_by_name(rig):
    def script(request):
        has_one = request.headers.get("anthropic-workspace-id") == "w1"
        return Say("OK") if has_one else refusal("anthropic-workspace-id is required")

    assert "ANTHROPIC_WORKSPACE_ID" in rig(script).probe("anthropic:m")
    assert rig(script, env={"ANTHROPIC_WORKSPACE_ID": "w1"}).probe("anthropic:m") is None


@pytest.mark.parametrize(
    ("fields", "usage"),
    [
        (USAGE | {"total_tokens": 103}, Usage(9, 94, reasoning_tokens=93)),
        (USAGE | {"completion_tokens_details": {"reasoning_tokens": 93}}, Usage(9, 94, reasoning_tokens=93)),
        ({"prompt_tokens": 5000.0, "completion_tokens": "7", "total_tokens": None}, Usage(5000, 7)),
        (USAGE | {"prompt_cache_hit_tokens": 4}, Usage(9, 1, cached_tokens=4)),
        (USAGE | {"cache_read_input_tokens": 40, "total_tokens": 50}, Usage(49, 1, cached_tokens=40)),
        ({"input_tokens": 3, "output_tokens": -1, "total_tokens": "NaN"}, Usage(3)),
    ],
)
def test_every_reported_token_is_counted(fields, usage):
    assert openai_usage(fields) == usage


def test_with_ones_own_key_openrouter_bills_the_upstream_cost(rig):
    usage = USAGE | {"is_byok": True, "cost": 0.25, "cost_details": {"upstream_inference_cost": 2}}
    body = {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage}
    run = rig(in_order(Raw(json.dumps(body))))
    assert run.converse("openrouter:m").send("Go.").cost_usd == run.ledger.total_usd == 2.25


@pytest.mark.parametrize(
    "slip",
    [
        refusal("Failed to call a function.", code="tool_use_failed"),
        Raw('{"error": "error parsing tool call: raw=..."}', 500),
        stream(chunk("function_call_filter: MALFORMED_FUNCTION_CALL")),
        Say('<tool_call>\n{"name": "read_file"}'),
        Say("[TOOL_CALLS]read_file{}"),
    ],
)
def test_a_call_that_the_server_cannot_parse_uses_up_a_turn(rig, slip):
    run = rig(in_order(slip, Say("Hi.")))
    conversation = run.converse("local:m")
    assert [conversation.send("Go.").end for _ in range(2)] == ["malformed_call", "finished"]
    assert [request.turn for request in run.server.requests] == [1, 2]


def test_content_in_parts_and_a_call_with_no_finish_reason(rig):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    first = stream(
        chunk(content=[thinking], reasoning_content=""),
        chunk(content=[{"type": "text", "text": "So."}], tool_calls=[CALL]),
        {"choices": [], "x_groq": {"usage": USAGE}},
    )
    run = rig(in_order(first, stream(chunk(content="Done."), {"choices": [], "usage": USAGE})))
    conversation = run.converse("local:m")
    reply = conversation.send("Go.")
    assert (reply.end, reply.text, reply.reasoning, reply.usage) == ("tool_use", "So.", "Hm.", Usage(9, 1))
    assert conversation.send([ToolResult("c1", "text")]).end == "finished"
    assert run.server.requests[-1].body["messages"][2]["reasoning_content"] == ""


def test_an_end_that_is_not_understood_is_not_the_models(rig, model):
    with pytest.raises(InfraError, match=r"the reply|the stream"):
        rig(in_order(Say("Half", end="out_of_gpus"))).converse(model).send("Go.")


def test_a_request_that_can_never_fit_is_not_waited_out(rig):
    run = rig(in_order(refusal("Limit 6000, Requested 40000", 413, code="rate_limit_exceeded")))
    with pytest.raises(CutOff, match="Limit 6000"):
        run.converse("local:m").send("Go.")
    assert len(run.server.requests) == 1


def test_reasoning_is_asked_for_and_a_refusal_has_its_category(rig):
    delta = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": "cyber"}}
    event = json.dumps({"type": "message_delta", "delta": delta})
    run = rig(in_order(Raw(f"event: message_delta\ndata: {event}\n\n", 200, "text/event-stream"), Say("Hi.")))
    assert run.converse("anthropic:m@high").send("Go.").refusal_category == "cyber"
    run.converse("openai:m").send("Go.")
    anthropic, openai = (request.body for request in run.server.requests)
    assert (anthropic["thinking"]["display"], openai["reasoning"]["summary"]) == ("summarized", "auto")


@pytest.mark.parametrize("key", ["required", "not-needed", "sk-no-key-required", "12345678"])
def test_a_key_that_could_be_code_changes_no_reply(rig, key):
    run = rig(in_order(Say(key, calls=[("read_file", {"path": key})])), env={"LOCAL_API_KEY": key})
    reply = run.converse("local:m").send("Go.")
    assert (reply.text, reply.tool_calls[0].arguments) == (key, {"path": key})


@pytest.mark.parametrize(
    ("said", "is_dropped"),
    [
        ("messages.2.reasoning_content: Extra inputs are not permitted", True),
        ("Missing reasoning_content", False),
    ],
)
def test_reasoning_is_left_out_only_where_it_is_unwanted(rig, said, is_dropped):
    run = rig(
        in_order(stream(chunk("stop", content="Hi.", reasoning_content="Hm.")), refusal(said), Say("Hi."))
    )
    conversation = run.converse("local:m")
    conversation.send("Go.")
    with nullcontext() if is_dropped else pytest.raises(InfraError, match=said):
        conversation.send("Go on.")
    assert ("reasoning_content" not in run.server.requests[-1].body["messages"][2]) == is_dropped
