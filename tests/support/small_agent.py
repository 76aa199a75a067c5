"""An outside agent for the tests: `small_agent.py [stream] [impatient]`. Its one tool runs a command.

It runs inside a sandbox, so it uses the standard library alone.
"""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
PROTOCOL, IS_STREAMED = os.environ["MODEL_PROTOCOL"], "stream" in sys.argv


def post(url, **body):
    data = json.dumps({"model": os.environ["MODEL"], "stream": IS_STREAMED, **body}).encode()
    request = urllib.request.Request(url, data, {"authorization": "Bearer placeholder", "x-own": "dropped"})
    try:
        with urllib.request.urlopen(request, timeout=1 if "impatient" in sys.argv else None) as reply:
            text = reply.read().decode()
    except urllib.error.HTTPError as error:
        sys.exit(f"HTTP {error.code}: {error.read().decode()}")
    except TimeoutError:
        return post(url, **body) if "retrying" in sys.argv else sys.exit("No reply came.")
    lines = [line.removeprefix("data: ") for line in text.splitlines() if line.startswith("data: {")]
    return list(map(json.loads, lines)) if IS_STREAMED else json.loads(text)


def run(arguments):
    done = subprocess.run(json.loads(arguments)["command"], shell=True, capture_output=True, text=True)
    return done.stdout + done.stderr + f"[{done.returncode}]"


def chat(history):
    tools = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]
    reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", messages=history, tools=tools)
    if IS_STREAMED:
        pieces = [piece for event in reply for piece in event["choices"][0]["delta"].get("tool_calls", ())]
        function = {"name": "bash", "arguments": "".join(piece["function"]["arguments"] for piece in pieces)}
        calls = [{"id": pieces[0]["id"], "type": "function", "function": function}] if pieces else []
    else:
        calls = reply["choices"][0]["message"]["tool_calls"]
    history.append({"role": "assistant", "content": None, "tool_calls": calls})
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": run(call["function"]["arguments"])}
        for call in calls
    ]


def responses(history):
    tools = [{"type": "function", "name": "bash", "parameters": SCHEMA}]
    reply = post(os.environ["OPENAI_BASE_URL"] + "/responses", input=history, tools=tools)
    items = (reply[-1]["response"] if IS_STREAMED else reply)["output"]
    history += [{key: item[key] for key in item if key != "status"} for item in items]
    calls = [item for item in items if item["type"] == "function_call"]
    return [
        {"type": "function_call_output", "call_id": call["call_id"], "output": run(call["arguments"])}
        for call in calls
    ]


def messages(history):
    tools = [{"name": "bash", "input_schema": SCHEMA}]
    reply = post(
        os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", messages=history, tools=tools, max_tokens=900
    )
    if IS_STREAMED:
        blocks = [event["content_block"] for event in reply if event["type"] == "content_block_start"]
        arguments = "".join(event.get("delta", {}).get("partial_json", "") for event in reply)
        calls = [block | {"input": json.loads(arguments)} for block in blocks if block["type"] == "tool_use"]
    else:
        calls = [block for block in reply["content"] if block["type"] == "tool_use"]
    history.append({"role": "assistant", "content": calls})
    results = [
        {"type": "tool_result", "tool_use_id": call["id"], "content": run(json.dumps(call["input"]))}
        for call in calls
    ]
    return results and [{"role": "user", "content": results}]


def main():
    history = [{"role": "user", "content": Path(os.environ["PROMPT_FILE"]).read_text()}]
    while results := {"chat": chat, "responses": responses, "messages": messages}[PROTOCOL](history):
        history += results


if __name__ == "__main__":
    main()
