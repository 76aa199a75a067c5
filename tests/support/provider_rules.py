"""Reads requests in the three wire protocols, and refuses what the real providers refuse."""

import hashlib
import json
import re
from itertools import pairwise

from cvebench.models.pool import PROBE_PROMPT
from tests.support.provider_script import Request

_MODELS_ITEMS = ("reasoning", "function_call", "custom_tool_call")


class Refused(Exception):
    """Becomes an HTTP 400."""


def require(condition, message):
    if not condition:
        raise Refused(message)


def signature(body, position):
    """Binds a piece of reasoning to all that came before it, as the providers' signatures do."""
    history = body.get("messages") or body["input"]
    before = [body.get("system"), body.get("instructions"), body.get("tools"), list(history)[:position]]
    return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


def read_request(provider, protocol, body, headers):
    require(body.get("tools") != [], "tools: must not be empty")
    reader = {"messages": _messages, "responses": _responses, "chat": _chat}[protocol]
    system, history, turn, results, tools = reader(provider, body)
    prompt = next(item["content"] for item in history if item.get("role") == "user")
    is_probe = prompt == PROBE_PROMPT
    return Request(
        provider, protocol, body["model"], turn, system, prompt, results, tools, is_probe, body, headers
    )


def read_any_request(provider, protocol, body, headers):
    history = body.get("messages") or body.get("input") or []
    history = [{"role": "user", "content": history}] if isinstance(history, str) else history
    is_models = [item.get("role") == "assistant" or item.get("type") in _MODELS_ITEMS for item in history]
    turn = 1 + sum(now and not before for before, now in pairwise([False, *is_models]))
    since = history[len(history) - [*is_models[::-1], True].index(True) :] if turn > 1 else []
    prompt = json.dumps([item for item in history if item.get("role") == "user"][:3])
    tools = [tool.get("name") or tool.get("function", {}).get("name") for tool in body.get("tools") or ()]
    results = list(map(json.dumps, since))
    return Request(
        provider,
        protocol,
        body["model"],
        turn,
        "",
        prompt,
        results,
        tools,
        PROBE_PROMPT in prompt,
        body,
        headers,
    )


class _Calls:
    """Every call needs an id of its own and exactly one result, before anything else is said."""

    def __init__(self):
        self.seen, self.open, self.results = set(), set(), []

    def made(self, call_id, name, arguments):
        require(call_id and call_id not in self.seen, "tool call ids must be unique")
        require(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), "invalid tool name")
        require(isinstance(arguments, dict), "tool arguments must be a JSON object")
        self.seen.add(call_id)
        self.open.add(call_id)

    def answered(self, call_id, output):
        require(call_id in self.open, f"no tool call has the id {call_id}")
        self.open.remove(call_id)
        self.results.append(output)

    def all_answered(self):
        require(not self.open, f"tool calls without a result: {sorted(self.open)}")

    def new_reply(self):
        self.all_answered()
        self.results = []


def _loads(text):
    try:
        return json.loads(text)
    except ValueError:
        return None


def _messages(provider, body):
    require("max_tokens" in body, "max_tokens: field required")
    require(not {"temperature", "top_p", "top_k"} & set(body), "sampling parameters are not supported")
    if effort := body.get("output_config", {}).get("effort"):
        require("haiku" not in body["model"], "This model does not support the effort parameter.")
        require(effort in ("low", "medium", "high", "xhigh", "max"), "output_config.effort: invalid value")
    require(all("input_schema" in tool for tool in body.get("tools", ())), "input_schema: field required")
    calls, turn = _Calls(), 1
    for position, message in enumerate(body["messages"]):
        require(message["role"] in ("user", "assistant"), "unexpected role")
        require(message["content"], "all messages must have non-empty content")
        blocks = message["content"] if isinstance(message["content"], list) else []
        if message["role"] == "assistant":
            calls.new_reply()
            turn += 1
            require(blocks[-1]["type"] != "thinking", "the final block cannot be `thinking`")
        for block in blocks:
            require(None not in block.values(), "null is not permitted")
            if block["type"] == "text":
                require(block["text"].strip(), "text blocks must contain non-whitespace text")
            elif block["type"] == "thinking":
                require(block["signature"] == signature(body, position), "bound to a different conversation")
            elif block["type"] == "tool_use":
                require(set(block) == {"type", "id", "name", "input"}, "extra inputs are not permitted")
                calls.made(block["id"], block["name"], block["input"])
            elif block["type"] == "tool_result":
                require(block["content"] or not block.get("is_error"), "an error result cannot be empty")
                calls.answered(block["tool_use_id"], block["content"])
        if message["role"] == "user":
            calls.all_answered()
    calls.all_answered()
    tools = [tool["name"] for tool in body.get("tools", ())]
    return body.get("system", ""), body["messages"], turn, calls.results, tools


def _responses(provider, body):
    require(not {"max_tokens", "messages", "reasoning_effort"} & set(body), "unknown parameter")
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens: integer below minimum value")
    require(all("name" in tool for tool in body.get("tools", ())), "missing parameter tools[0].name")
    calls, turn, in_reply, has_reasoning = _Calls(), 1, False, False
    for position, item in enumerate(body["input"]):
        kind = item.get("type", "message")
        from_model = kind in ("reasoning", "function_call") or item.get("role") == "assistant"
        if from_model and not in_reply:
            calls.new_reply()
            turn, has_reasoning = turn + 1, False
        in_reply = from_model
        if kind == "reasoning":
            has_reasoning = True
            require("status" not in item, f"Unknown parameter: 'input[{position}].status'.")
            require(item.get("encrypted_content") == signature(body, position), "invalid encrypted content")
            following = body["input"][position + 1 : position + 2]
            require(following and "id" in following[0], "reasoning without its required following item")
        elif kind == "function_call":
            require(has_reasoning, "function_call without its required reasoning item")
            calls.made(item["call_id"], item["name"], _loads(item["arguments"]))
        elif kind == "function_call_output":
            calls.answered(item["call_id"], item["output"])
        elif from_model:
            require("phase" in item, "a replayed message lost its phase")
    calls.all_answered()
    tools = [tool["name"] for tool in body.get("tools", ())]
    return body.get("instructions", ""), body["input"], turn, calls.results, tools


def _chat(provider, body):
    if provider == "openai":
        require(not body.get("tools"), "Function tools are not supported here. Use /v1/responses.")
    if provider == "poolside":
        require(body["model"].count("poolside/") == 1, f"model {body['model']} not found")
        require("max_completion_tokens" not in body, "unknown field max_completion_tokens")
    calls, turn = _Calls(), 1
    for position, message in enumerate(body["messages"]):
        require(message["role"] in ("system", "user", "assistant", "tool"), "unexpected role")
        if message["role"] == "tool":
            calls.answered(message["tool_call_id"], message["content"])
            continue
        calls.new_reply()
        if message["role"] == "assistant":
            turn += 1
            require(message.get("content") is not None or message.get("tool_calls"), "empty message")
            if provider == "openrouter":
                signed = [part["signature"] for part in message.get("reasoning_details", ())]
                require(signed == [signature(body, position)], "reasoning_details were not passed back")
            for call in message.get("tool_calls", ()):
                require("index" not in call, "extra inputs are not permitted")
                calls.made(call["id"], call["function"]["name"], _loads(call["function"]["arguments"]))
    calls.all_answered()
    system = next((item["content"] for item in body["messages"] if item["role"] == "system"), "")
    tools = [tool["function"]["name"] for tool in body.get("tools", ())]
    return system, body["messages"], turn, calls.results, tools
