"""What an outside request may hold. The model's shell can send anything, so all that is not known is refused.

A provider has the network that a sandbox lacks: a search, a URL or a hosted tool could fetch the public fix.
"""

import re
from collections.abc import Collection
from http import HTTPStatus

from cvebench.config import WireProtocol
from cvebench.models.wire.base import Json


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COMMON_FIELDS = "model stream tools tool_choice temperature top_p metadata service_tier "
_OPENAI_FIELDS = (
    "stream_options parallel_tool_calls store user safety_identifier prompt_cache_key prompt_cache_retention "
    "prompt_cache_options top_logprobs reasoning "
)
_FIELDS = {
    "messages": _words(
        _COMMON_FIELDS
        + "messages system max_tokens top_k stop_sequences thinking output_config output_format "
        "context_management cache_control"
    ),
    "responses": _words(
        _COMMON_FIELDS + _OPENAI_FIELDS + "input instructions max_output_tokens max_tool_calls include text "
        "truncation context_management client_metadata previous_response_id"
    ),
    "chat": _words(
        _COMMON_FIELDS + _OPENAI_FIELDS + "messages max_tokens max_completion_tokens n stop seed logprobs "
        "logit_bias frequency_penalty presence_penalty repetition_penalty top_k min_p response_format verbosity "
        "reasoning_effort functions function_call chat_template_kwargs cache_control usage thinking"
    ),
}
_SEARCHED_FIELDS = ("messages", "input", "system", "instructions", "tool_choice")
_CLIENT_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|(bash|text_editor|memory|computer)_\d{8}"
)
_TYPES = _words(
    "message text input_text output_text refusal thinking redacted_thinking reasoning reasoning_text summary_text "
    "reasoning.text reasoning.summary reasoning.encrypted compaction compaction_summary ephemeral direct "
    "image image_url input_image document file input_file base64 content "
    "tool_use tool_result tool_reference function function_call function_call_output custom custom_tool_call "
    "custom_tool_call_output local_shell_call local_shell_call_output shell_call shell_call_output exit timeout "
    "apply_patch_call apply_patch_call_output tool_search_call tool_search_output additional_tools "
    "auto any none tool allowed_tools"
)
_FREE_TEXT = _words(
    "text content output input arguments thinking reasoning reasoning_content refusal stdout stderr"
)
_OPAQUE = _words("data signature encrypted_content thought_signature")
"""Base 64 can begin as an address does."""
_CALL_ARGUMENTS = _words("input arguments action operation")
_ADDRESS_KEY = re.compile(r"(.*_)?(url|uri)|file_data")
_ADDRESS = re.compile(r"\s*([a-z][a-z0-9+.-]*:)?//", re.IGNORECASE)
_USUAL_TIERS = (None, "auto", "default", "standard_only")


class Refusal(Exception):
    def __init__(self, reason: str, status: int = HTTPStatus.FORBIDDEN) -> None:
        super().__init__(reason)
        self.status = int(status)


def check_request(
    protocol: WireProtocol, body: Json, models: Collection[str], own_replies: Collection[str]
) -> None:
    if unknown := body.keys() - _FIELDS[protocol]:
        raise Refusal(f"The field {min(unknown)!r:.80} is not allowed. A model's [extras] can add a field.")
    if not isinstance(body.get("model"), str) or body["model"] not in models:
        raise Refusal(f"Only the model {min(models, key=len)} is allowed, not {body.get('model')!r:.80}.")
    if body.get("service_tier") not in _USUAL_TIERS:
        raise Refusal("Another service tier has other prices than the ledger's.")
    if (earlier := body.get("previous_response_id")) is not None and str(earlier) not in own_replies:
        raise Refusal("Only a response of this attempt can be continued.")
    _check_tools(body.get("tools"))
    for name in _SEARCHED_FIELDS:
        _check_content(body.get(name), "content")


def _check_tools(tools: object) -> None:
    if tools is None:
        return
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise Refusal("The tools must be a list of objects.")
    for tool in map(_with_plain_keys, tools):
        if not _runs_in_the_sandbox(tool):
            raise Refusal(
                f"Only tools that the agent runs itself are allowed, not {tool.get('type') or tool!r:.80}."
            )
        _check_tools(tool.get("tools"))


def _runs_in_the_sandbox(tool: Json) -> bool:
    match tool.get("type"):
        case None:
            return "input_schema" in tool
        case "tool_search":
            return tool.get("execution") == "client"
        case "shell":
            return isinstance(place := tool.get("environment"), dict) and place.get("type") == "local"
    # Some servers' own tools pass for functions whose name begins with a sign, as `$web_search` does.
    function = tool.get("function")
    name = function.get("name") if isinstance(function, dict) else tool.get("name")
    return bool(_CLIENT_TOOL.fullmatch(str(tool["type"]))) and not str(name).startswith("$")


def _check_content(value: object, key: str) -> None:
    if isinstance(value, list):
        for item in value:
            _check_content(item, key)
    elif isinstance(value, dict):
        _check_part(_with_plain_keys(value))
    elif isinstance(value, str) and key not in _FREE_TEXT | _OPAQUE:
        is_inline = value.startswith("data:")
        if key == "file_id" or _ADDRESS.match(value) or (_ADDRESS_KEY.fullmatch(key) and not is_inline):
            raise Refusal(
                f"The provider would fetch {key!r:.40}. Send the content itself, as text or a data: URL."
            )


def _check_part(part: Json) -> None:
    kind = part.get("type")
    if kind is not None and str(kind) not in _TYPES:
        raise Refusal(f"Content of the type {kind!r:.80} is not allowed.")
    is_call = str(kind).endswith(("_call", "tool_use"))
    for key, value in part.items():
        if key == "tools":
            _check_tools(value)
        elif not (is_call and key in _CALL_ARGUMENTS):
            _check_content(value, key)


def _with_plain_keys(part: Json) -> Json:
    """Servers written in Go match keys in any letter case."""
    plain = {key.casefold(): value for key, value in part.items()}
    if len(plain) < len(part):
        raise Refusal("Two keys of one object differ only in letter case.")
    return plain
