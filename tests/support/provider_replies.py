"""Replies and errors in each provider's own form. A list is a stream of events, a dict a whole body."""

import json
import uuid

from tests.support.provider_rules import signature

NO_STOP_REASON = "no stop reason"

_ANTHROPIC_ERRORS = {
    "rate_limit": (429, "rate_limit_error", "Too many requests."),
    "overloaded": (529, "overloaded_error", "Overloaded"),
    "outage": (500, "api_error", "Internal server error"),
    "no_credit": (400, "invalid_request_error", "Your credit balance is too low."),
    "bad_key": (401, "authentication_error", "Invalid key."),
    "unknown_model": (404, "not_found_error", "No such model."),
    "context_full": (400, "invalid_request_error", "prompt is too long: 200001 tokens > 200000 maximum"),
    "rejected": (400, "invalid_request_error", "Bad request."),
}
_OPENAI_ERRORS = {
    "rate_limit": (429, "rate_limit_exceeded"),
    "overloaded": (503, "server_is_overloaded"),
    "outage": (500, "server_error"),
    "no_credit": (429, "insufficient_quota"),
    "bad_key": (401, "invalid_api_key"),
    "unknown_model": (404, "model_not_found"),
    "context_full": (400, "context_length_exceeded"),
    "policy": (400, "cyber_policy"),
    "rejected": (400, "invalid_value"),
}
_OPENROUTER_ERRORS = {
    "rate_limit": (429, "rate_limit_exceeded"),
    "overloaded": (503, "provider_overloaded"),
    "outage": (502, "provider_unavailable"),
    "no_credit": (402, "payment_required"),
    "bad_key": (401, None),
    "unknown_model": (404, None),
    "context_full": (400, "context_length_exceeded"),
    "policy": (403, "content_policy_violation"),
    "rejected": (400, None),
}


def error(provider, fail):
    """The status and the body."""
    if provider == "anthropic":
        status, kind, message = _ANTHROPIC_ERRORS[fail.kind]
        return status, {"type": "error", "error": {"type": kind, "message": fail.message or message}}
    message = fail.message or "The request failed."
    if provider == "openrouter":
        status, kind = _OPENROUTER_ERRORS[fail.kind]
        return status, {"error": {"code": status, "message": message, "metadata": {"error_type": kind}}}
    status, code = _OPENAI_ERRORS[fail.kind]
    return status, {"error": {"message": message, "type": "error", "param": None, "code": code}}


def reply(request, say):
    calls = []
    for name, arguments in say.calls:
        call_id = f"call_{uuid.uuid4().hex[:12]}" if say.call_id is None else say.call_id
        calls.append((call_id, name, arguments if isinstance(arguments, str) else json.dumps(arguments)))
    if calls and say.end == "max_tokens":
        calls[-1] = (*calls[-1][:2], calls[-1][2][:-3])
    signed = signature(request.body, None)
    write = {"messages": _messages, "responses": _responses, "chat": _chat}[request.protocol]
    return write(request, say, calls, signed)


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _messages(request, say, calls, signed):
    blocks = []
    if say.reasoning or "thinking" in request.body:
        deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(say.reasoning)]
        deltas.append({"type": "signature_delta", "signature": signed})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if say.text:
        deltas = [{"type": "text_delta", "text": half} for half in _halves(say.text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for call_id, name, arguments in calls:
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(arguments)]
        blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas))
    usage = {
        "input_tokens": say.input_tokens - say.cached_tokens - say.cache_write_tokens,
        "cache_read_input_tokens": say.cached_tokens,
        "cache_creation_input_tokens": say.cache_write_tokens,
        "output_tokens": 0,
    }
    message = {
        "id": f"msg_{uuid.uuid4().hex[:12]}",
        "type": "message",
        "role": "assistant",
        "model": say.served_model or request.model,
        "content": [],
    }
    events = [{"type": "message_start", "message": message | {"usage": usage}}, {"type": "ping"}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop_reason = None if say.end == NO_STOP_REASON else say.end or ("tool_use" if calls else "end_turn")
    usage = {"input_tokens": None, "output_tokens": say.output_tokens}
    usage["output_tokens_details"] = {"thinking_tokens": say.reasoning_tokens}
    if not request.body.get("stream"):
        content = [_whole_block(block, deltas) for block, deltas in blocks]
        usage = events[0]["message"]["usage"] | {"output_tokens": say.output_tokens}
        return message | {"content": content, "stop_reason": stop_reason, "usage": usage}
    events.append({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage})
    return [*events, {"type": "message_stop"}]


def _whole_block(block, deltas):
    joined = {
        key: "".join(delta.get(key, "") for delta in deltas) for key in ("text", "thinking", "signature")
    }
    if block["type"] == "tool_use":
        return block | {"input": json.loads("".join(delta["partial_json"] for delta in deltas))}
    return {key: joined.get(key, value) for key, value in block.items()}


def _usage(say, input_key, output_key):
    details = {"cached_tokens": say.cached_tokens, "cache_write_tokens": say.cache_write_tokens}
    return {
        input_key: say.input_tokens,
        f"{input_key}_details": details,
        output_key: say.output_tokens,
        "total_tokens": say.input_tokens + say.output_tokens,
        f"{output_key}_details": {"reasoning_tokens": say.reasoning_tokens},
    }


def _responses(request, say, calls, signed):
    summary = [{"type": "summary_text", "text": say.reasoning}] if say.reasoning else []
    items = [{"type": "reasoning", "summary": summary, "encrypted_content": signed}]
    if say.text or say.end == "refusal":
        part = {"type": "output_text", "text": say.text, "annotations": []}
        if say.end == "refusal":
            part = {"type": "refusal", "refusal": say.text}
        items.append({"type": "message", "role": "assistant", "phase": "commentary", "content": [part]})
    for call_id, name, arguments in calls:
        items.append({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments})
    items = [item | {"id": f"item_{uuid.uuid4().hex[:12]}", "status": "completed"} for item in items]
    reason = {"max_tokens": "max_output_tokens", "refusal": None}.get(say.end, say.end)
    status = "incomplete" if reason else "completed"
    response = {"id": "resp_1", "status": status, "error": None, "output": items}
    response["incomplete_details"] = {"reason": reason} if reason else None
    response["usage"] = _usage(say, "input_tokens", "output_tokens")
    response |= {"object": "response", "created_at": 1, "model": say.served_model or request.model}
    if not request.body.get("stream"):
        return response
    return [
        {"type": "response.created", "response": {"id": "resp_1", "status": "in_progress", "output": []}},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": f"response.{status}", "response": response},
    ]


def _chat(request, say, calls, signed):
    names = {"max_tokens": "length", "refusal": "content_filter", NO_STOP_REASON: None}
    finish_reason = names.get(say.end, say.end or ("tool_calls" if calls else "stop"))
    usage = _usage(say, "prompt_tokens", "completion_tokens")
    named = {"model": say.served_model or request.model}
    if not request.body.get("stream"):
        message = {"role": "assistant", "content": say.text or None, "reasoning": say.reasoning or None}
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for call_id, name, arguments in calls
        ]
        if request.provider == "openrouter":
            message["reasoning_details"] = [{"type": "reasoning.text", "signature": signed}]
            usage["cost"] = say.cost_usd
        return named | {
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": usage,
        }
    deltas = [{"role": "assistant", "reasoning_content": half} for half in _halves(say.reasoning)]
    deltas += [{"role": "assistant", "content": half} for half in _halves(say.text)]
    for index, (call_id, name, arguments) in enumerate(calls):
        first, second = _halves(arguments)
        start = {"id": call_id, "type": "function", "function": {"name": name, "arguments": first}}
        deltas.append({"tool_calls": [start | {"index": index}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
    events = [{"choices": [{"index": 0, "delta": delta, "finish_reason": ""}]} for delta in deltas]
    events.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]})
    if request.body.get("stream_options", {}).get("include_usage"):
        events.append({"choices": [], "usage": usage})
    return [named | event for event in events]
