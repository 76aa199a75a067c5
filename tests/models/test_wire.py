"""Whatever a model says, the harness gets clean calls and the provider accepts the history."""

import json

import pytest

from cvebench.models.interface import ToolResult, Usage
from tests.support.provider_server import KEY, Fail, Raw, Say, in_order

READ = ("read_file", {"path": "app.py"})


def answer(conversation, reply, output="text"):
    results = [ToolResult(call.id, output, is_error=bool(call.error)) for call in reply.tool_calls]
    return conversation.send(results)


def test_a_conversation_with_tools_and_reasoning(rig, model):
    tokens = {"input_tokens": 900, "output_tokens": 70, "cached_tokens": 500, "cache_write_tokens": 100}
    first = Say("Looking.", [READ, ("read_file", "")], reasoning="Hm, é.", reasoning_tokens=30, **tokens)
    run = rig(in_order(first, Say(calls=[READ]), Say("Fixed.")))
    conversation = run.converse(model)

    reply = conversation.send("Fix it.")
    assert (reply.end, reply.text, reply.reasoning) == ("tool_use", "Looking.", "Hm, é.")
    assert [(call.name, call.arguments, call.error) for call in reply.tool_calls] == [
        (*READ, None),
        ("read_file", {}, None),
    ]
    assert reply.usage == Usage(reasoning_tokens=30, **tokens)
    reply = answer(conversation, answer(conversation, reply), "second")
    assert (reply.end, reply.text, reply.tool_calls) == ("finished", "Fixed.", ())
    last = run.server.requests[-1]
    assert (last.turn, last.system, last.prompt) == (3, "Be brief.", "Fix it.")
    assert (last.results, last.tools) == (["second"], ["read_file"])


def test_bad_calls_are_marked_and_the_conversation_goes_on(rig, model):
    broken = [("read_file", text) for text in ('{"path": ', "[1]", '{"path": NaN}', "[" * 5000)]
    odd = Say(" ", [*broken, ("no such.tool", {})], call_id="same")
    cut = Say(calls=[READ, ("create_file", {"path": "a", "content": "long"})], end="max_tokens", call_id="")
    run = rig(in_order(odd, cut, Say("Done.")))
    conversation = run.converse(model)

    first = conversation.send("Fix it.")
    assert ["valid JSON" in (call.error or "") for call in first.tool_calls] == [True] * 4 + [False]
    assert first.tool_calls[-1].name == "no such.tool"
    second = answer(conversation, first, "")
    whole, partial = second.tool_calls
    assert (second.end, whole.error, partial.arguments) == ("tool_use", None, {})
    assert "cut off" in partial.error
    assert len({call.id for call in (*first.tool_calls, whole, partial)} - {""}) == 7
    assert answer(conversation, second).text == "Done."


def test_a_reply_that_spent_its_tokens_on_reasoning_can_be_followed_up(rig, model):
    run = rig(in_order(Say(reasoning="On and on", end="max_tokens"), Say("Done.")))
    conversation = run.converse(model, tools=[])
    assert conversation.send("Fix it.").end == "max_tokens"
    assert conversation.send("Go on.").end == "finished"


def test_refusals_and_a_full_context_are_replies_and_are_not_retried(rig, model):
    run = rig(in_order(Say("No.", [READ], end="refusal"), Fail("policy"), Fail("context_full")))
    replies = [run.converse(model).send("Fix it.") for _ in range(3)]
    assert [reply.end for reply in replies] == ["refusal", "refusal", "context_full"]
    assert replies[0].tool_calls == ()
    assert len(run.server.requests) == 3


def test_text_comes_back_without_keys_or_lone_surrogates(rig, model):
    text = f"{KEY} \ud83d"
    run = rig(in_order(Say(text, [("read_file", {"path": text})], reasoning=text), Say("\ud83d\ude00")))
    conversation = run.converse(model)
    reply = conversation.send("Fix \udc80.")
    assert {reply.text, reply.reasoning, reply.tool_calls[0].arguments["path"]} == {"[redacted] \ufffd"}
    assert answer(conversation, reply, "\udcff").text == "😀"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "anthropic:claude-opus-4-8",
            {"output_config": {"effort": "low"}, "thinking": {"type": "adaptive", "display": "summarized"}},
        ),
        ("anthropic:claude-opus-4-8", {"cache_control": {"type": "ephemeral"}, "max_tokens": 777}),
        (
            "openai:gpt-5.5@high",
            {"reasoning": {"effort": "high", "summary": "auto"}, "store": False, "max_output_tokens": 777},
        ),
        ("openrouter:anthropic/x", {"reasoning": {"effort": "low"}, "cache_control": {"type": "ephemeral"}}),
        ("poolside:laguna-m.1", {"model": "poolside/laguna-m.1", "max_tokens": 777}),
        ("poolside:laguna-m.1@none", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("local:qwen3:8b", {"model": "qwen3:8b", "reasoning_effort": "low"}),
    ],
)
def test_settings_reach_the_wire(rig, name, expected):
    run = rig(in_order(Say("Hi.")), effort="low", max_tokens=777)
    run.converse(name).send("Hello.")
    body = run.server.requests[0].body
    assert {key: body.get(key) for key in expected} == expected


def test_nothing_is_asked_of_anthropic_that_the_user_did_not_ask_for(rig):
    run = rig(in_order(Say("Hi.")), prompt_cache=False)
    run.converse("anthropic:claude-opus-4-8", tools=[]).send("Hello.")
    assert set(run.server.requests[0].body) == {"model", "max_tokens", "messages", "system", "stream"}


def test_openai_gets_a_safety_identifier_and_lenient_tools(rig):
    run = rig(in_order(Say("Hi.")))
    for _ in range(2):
        run.converse("openai:gpt-5.5").send("Hello.")
    first, second = (request.body for request in run.server.requests)
    assert first["safety_identifier"] == second["safety_identifier"] != ""
    assert first["tools"][0]["strict"] is False


def test_openai_credentials_do_not_go_to_other_servers(rig):
    names = ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")
    run = rig(in_order(Say("Hi.")), env=dict.fromkeys(names, "for-openai-only") | {"LOCAL_API_KEY": ""})
    run.converse("local:m").send("Hello.")
    assert "for-openai-only" not in str(run.server.requests[0].headers)


def test_anthropic_stop_reasons(rig):
    discarded = Say(calls=[READ], end="schema_enforcement_failed")
    run = rig(in_order(discarded, Say("One, ", end="pause_turn"), Say("two.")))
    reply = run.converse("anthropic:claude-opus-4-8").send("Count.")
    assert (reply.end, reply.text, reply.tool_calls) == ("finished", "One, two.", ())
    assert [request.turn for request in run.server.requests] == [1, 1, 2]
    run.server.script = in_order(Say(calls=[READ], end="model_context_window_exceeded"))
    assert run.converse("anthropic:claude-opus-4-8").send("Count.").end == "context_full"


def test_poolside_reasoning_is_replayed_and_kept_out_of_the_text(rig):
    run = rig(in_order(Say(calls=[READ], reasoning="First."), Say("Leaked.</think>Done.")))
    conversation = run.converse("poolside:laguna-s-2.1")
    reply = answer(conversation, conversation.send("Fix it."))
    assert (reply.reasoning, reply.text) == ("Leaked.", "Done.")
    assert run.server.requests[1].body["messages"][2]["reasoning_content"] == "First."


def test_a_server_that_neither_streams_nor_counts_has_an_unknown_cost(rig):
    call = {"function": {"name": "read_file", "arguments": {"path": "app.py"}}}
    whole = {"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "stop"}]}
    prices = {"prices": {"local:m": {"input_per_mtok": 1, "output_per_mtok": 1}}}
    run = rig(in_order(Raw(json.dumps(whole)), Say("Done.")), config=prices)
    conversation = run.converse("local:m")
    reply = conversation.send("Fix it.")
    assert (reply.end, reply.tool_calls[0].arguments, reply.cost_usd) == ("tool_use", READ[1], None)
    assert answer(conversation, reply).text == "Done."
