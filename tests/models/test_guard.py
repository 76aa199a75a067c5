"""What the gateway lets an outside request hold."""

import json

import pytest

from cvebench.models.relay.guard import Refusal
from harness.protocol import HttpRequest
from tests.support.provider_replies import NO_STOP_REASON
from tests.support.provider_server import Raw, Say, by_turn, in_order

URL = "http://127.0.0.1:9/fix.patch"
PATHS = {"anthropic": "/v1/messages", "openai": "/v1/responses", "openrouter": "/v1/chat/completions"}


def saying(*parts, key="messages"):
    return {key: [{"role": "user", "content": list(parts)}]}


def tool(kind, **fields):
    return {"tools": [{"type": kind, **fields}]}


def in_result(part):
    return saying({"type": "tool_result", "tool_use_id": "1", "content": [part]})


FORBIDDEN = {
    "anthropic": [
        *(
            tool(f"{name}_20250305", name=name)
            for name in ("web_search", "web_fetch", "code_execution", "advisor")
        ),
        tool("bash_code_execution_20250825"),
        tool("mcp_toolset"),
        {"tools": [{"name": "web_search"}]},
        {"mcp_servers": [{"type": "url", "url": URL}]},
        {"container": {"skills": []}},
        {"speed": "fast"},
        saying({"type": "image", "source": {"type": "url", "url": URL}}),
        in_result({"type": "document", "source": {"type": "url", "url": URL}}),
        saying({"type": "document", "source": {"type": "file", "file_id": "file_1"}}),
        saying({"type": "server_tool_use", "name": "web_fetch", "input": {"url": URL}}),
        {"system": [{"type": "document", "source": {"type": "base64", "url": URL}}]},
    ],
    "openai": [
        *map(
            tool, ("web_search", "web_search_preview", "file_search", "code_interpreter", "image_generation")
        ),
        tool("mcp", server_url=URL),
        tool("shell", environment={"type": "container_auto"}),
        tool("tool_search"),
        tool("namespace", **tool("web_search")),
        {"input": [{"type": "additional_tools", **tool("namespace", **tool("web_search"))}]},
        {"input": [{"type": "tool_search_output", **tool("mcp")}]},
        {"input": [{"type": "item_reference", "id": "1"}]},
        {"input": [{"type": "function_call_output", "output": [{"type": "input_image", "image_url": URL}]}]},
        saying({"type": "input_file", "file_url": "localhost/fix"}, key="input"),
        {"tool_choice": {"type": "web_search_preview"}},
        {"tool_choice": {"type": "allowed_tools", **tool("web_search")}},
        {"prompt": {"id": "stored"}},
        {"input": [{"id": "msg_other"}]},
        tool("shell", environment={"type": "local", "Type": "container_auto"}),
        {"previous_response_id": "resp_1"},
        {"conversation": "conv_1"},
        {"background": True},
        {"service_tier": "priority"},
    ],
    "openrouter": [
        {"model": "m:online"},
        {"model": ["m"]},
        {"models": ["other"]},
        {"plugins": [{"id": "web"}]},
        {"web_search_options": {}},
        {"search_parameters": {}},
        {"Tools": [{"type": "web_search"}]},
        {"tools": {"type": "web_search"}},
        {"tools": [{"type": "function", "Type": "web_search"}]},
        tool("openrouter:web_search"),
        tool("function", googleSearch={}),
        tool("function", function={"Name": "web_search"}),
        {"functions": [{"name": "$web_search"}]},
        saying({"input_audio": {"data": URL}}),
        saying({"type": "image", "image": "http:/127.0.0.1:9/x"}),
        tool("function", function={"name": "$web_search"}),
        saying({"type": "image_url", "image_url": {"url": URL}}),
        saying({"type": "image_url", "image_url": {"URL": "localhost/fix"}}),
        saying({"image_url": URL}),
        saying({"video": URL}),
        saying({"type": "video_url", "video_url": {"url": "data:,"}}),
        saying({"type": "file", "file": {"file_data": URL}}),
    ],
}
ALLOWED = {
    "anthropic": [
        {"tools": [{"name": "WebFetch", "input_schema": {"properties": {"url": {"type": "string"}}}}]},
        tool("text_editor_20250728", name="edit"),
        saying({"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": "//9j"}}),
        saying({"type": "tool_use", "id": "1", "name": "f", "input": {"type": "web_search", "url": URL}}),
        saying({"type": "thinking", "thinking": URL, "signature": "//8="}),
        in_result({"type": "text", "text": URL, "cache_control": {"type": "ephemeral"}}),
    ],
    "openai": [
        {"input": URL, "background": False, "conversation": None},
        {
            "input": [{"type": "shell_call", "environment": {"type": "local"}}],
            "tool_choice": {"type": "shell"},
        },
        {"input": [{"type": "function_call", "parsed_arguments": {"type": "x", "url": URL}}]},
        saying({"type": "output_text", "annotations": [{"type": "url_citation", "url": URL}]}, key="input"),
        {"input": [{"type": "additional_tools", **tool("namespace", **tool("custom", name="exec"))}]},
        {
            "input": [
                {"type": "custom_tool_call", "input": URL},
                {"type": "function_call_output", "output": URL},
            ]
        },
        tool("tool_search", execution="client"),
        saying({"type": "input_image", "image_url": "data:image/png;base64,AA=="}, key="input"),
    ],
    "openrouter": [
        {"messages": [{"role": "tool", "content": URL}]},
        {
            "messages": [
                {"role": "assistant", "provider_specific_fields": {"refusal": None}, "annotations": []}
            ]
        },
        saying({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}),
    ],
}


def cases(table):
    return [(provider, fields) for provider, bodies in table.items() for fields in bodies]


@pytest.fixture
def accept(rig):
    started = rig(by_turn())

    def accept(provider, body, path=None, method="POST"):
        text = body if isinstance(body, str) else json.dumps({"model": "m"} | body)
        relay = started.pool.relay(started.spec(f"{provider}:m"), attempt="a", priority=0)
        return relay.accept(HttpRequest(method, path or PATHS[provider], {}, text))

    return accept


@pytest.mark.parametrize(("provider", "fields"), cases(FORBIDDEN))
def test_whatever_the_provider_would_fetch_or_run_is_refused(accept, provider, fields):
    with pytest.raises(Refusal):
        accept(provider, fields)


@pytest.mark.parametrize(("provider", "fields"), cases(ALLOWED))
def test_an_agents_own_tools_and_text_pass_unchanged(accept, provider, fields):
    assert accept(provider, fields).body().items() >= fields.items()


@pytest.mark.parametrize(
    "text", ["", "[]", '{"model": "m", "top_p": NaN}', '{"model": "m", "input": ' + "[" * 10**5]
)
def test_a_body_that_is_not_plain_json_is_refused(accept, text):
    with pytest.raises(Refusal, match="plain JSON"):
        accept("openai", text)


@pytest.mark.parametrize(
    "path", ["/v1/files", "/v1/responses/../files", "/v1/responses?x", URL, "/v1/messages"]
)
def test_other_paths_and_protocols_are_refused(accept, path):
    with pytest.raises(Refusal):
        accept("openai", {}, path)


def test_the_users_settings_stand_before_the_agents_and_a_key_in_a_reply_stays_outside(rig):
    extras = {"local:m": {"body": {"top_k": 5}, "headers": {"X-Team": "${TEAM}"}}}
    key = "sk-loopback-marker-5f1c9e"
    started = rig(
        by_turn(Say(key)), temperature=0.5, seed=7, effort="low", env={"TEAM": "a"}, config={"extras": extras}
    )
    relay = started.pool.relay(started.spec("local:m"), attempt="a", priority=0, trial=2)
    body = json.dumps({"model": "m", "temperature": 1, **saying("x")})
    _, http = relay.send(relay.accept(HttpRequest("POST", PATHS["openrouter"], {}, body)))
    (sent,) = started.server.requests
    assert sent.body.items() >= {"temperature": 0.5, "seed": 8, "reasoning_effort": "low", "top_k": 5}.items()
    assert sent.headers["x-team"] == "a"
    assert json.loads(http.body)["choices"][0]["message"]["content"] == "[redacted]"


def relayed(started, model, times=1, **headers):
    relay = started.pool.relay(started.spec(model), attempt="a", priority=0)
    body = json.dumps({"model": "m", "max_tokens": 900, **saying({"type": "text", "text": "x"})})
    path = PATHS.get(model.partition(":")[0], PATHS["openrouter"])
    return [relay.send(relay.accept(HttpRequest("POST", path, headers, body)))[0] for _ in range(times)]


def test_a_compaction_at_the_provider_passes_and_is_billed(rig):
    usage = {
        "input_tokens": 23,
        "iterations": [{"type": "compaction", "input_tokens": 180}, {"type": "message", "input_tokens": 23}],
    }
    message = {
        "type": "message",
        "content": [{"type": "compaction"}],
        "stop_reason": "compaction",
        "usage": usage,
    }
    started = rig(in_order(Raw(json.dumps(message))))
    (reply,) = relayed(started, "anthropic:m", **{"anthropic-beta": "compact "})
    assert (reply.usage.input_tokens, started.server.requests[0].headers["anthropic-beta"]) == (
        203,
        "compact",
    )


def test_a_server_that_gives_no_finish_reason_can_finish(rig):
    started = rig(in_order(Say(calls=[("f", {})], end=NO_STOP_REASON), Say("Done.", end=NO_STOP_REASON)))
    assert [reply.end for reply in relayed(started, "local:m", 2)] == ["tool_use", "finished"]
