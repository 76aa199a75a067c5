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
        "context_management cache_control compaction"
    ),
    "responses": _words(
        _COMMON_FIELDS + _OPENAI_FIELDS + "input instructions max_output_tokens max_tool_calls include text "
        "truncation context_management client_metadata previous_response_id"
    ),
    "chat": _words(
        _COMMON_FIELDS + _OPENAI_FIELDS + "messages max_tokens max_completion_tokens n stop seed logprobs "
        "logit_bias frequency_penalty presence_penalty repetition_penalty top_k min_p response_format verbosity "
        "reasoning_effort functions function_call chat_template_kwargs cache_control usage thinking prediction"
    ),
}
_SEARCHED_FIELDS = ("messages", "input", "system", "instructions", "tool_choice")
_CLIENT_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|(bash|text_editor|memory|computer)_\d{8}"
)
_TOOL_KEYS = _words(
    "type name description parameters input_schema output_schema input_examples function custom strict format tools "
    "execution environment cache_control defer_loading eager_input_streaming allowed_callers max_characters "
    "display_width_px display_height_px display_number enable_zoom"
)
# Some servers and proxies run a tool themselves if it has such a name.
_SERVERS_NAME = re.compile(r"\$.*|(litellm_)?web_search")
_TYPES = _words(
    "message text input_text output_text refusal thinking redacted_thinking reasoning reasoning_text summary_text "
    "reasoning.text reasoning.summary reasoning.encrypted compaction compaction_summary ephemeral direct "
    "image image_url input_image document file input_file base64 content "
    "tool_use tool_result tool_reference function function_call function_call_output custom custom_tool_call "
    "custom_tool_call_output local_shell_call local_shell_call_output shell_call shell_call_output exit timeout "
    "apply_patch_call apply_patch_call_output tool_search_call tool_search_output additional_tools "
    "compaction_trigger search_result local auto any none tool allowed_tools shell apply_patch"
)
_FREE_TEXT = _words(
    "text content output input arguments thinking reasoning reasoning_content refusal stdout stderr"
)
_CALL_ARGUMENTS = _words("input action operation")
_MODELS_OWN = _words("arguments parsed_arguments parsed annotations citations logprobs")
"""Parts of an earlier reply that come back, and that no server acts on."""
_ADDRESS_KEY = re.compile(r"(.*_)?(url|uri)|file_data")
_ADDRESS = re.compile(r"\s*((https?|ftps?|file|gs|s3):|[a-z][a-z0-9+.-]*://)", re.IGNORECASE)
_USUAL_TIERS = (None, "auto", "default", "standard_only")


class Refusal(Exception):
    def __init__(self, reason: str, status: int = HTTPStatus.FORBIDDEN) -> None:
        super().__init__(reason)
        self.status = int(status)
        self.body: Json = {}
        """Of the request, if it could be read."""


def check_request(
    protocol: WireProtocol, body: Json, models: Collection[str], own_replies: Collection[str]
) -> None:
    if (
        unknown := {name for name in body if body[name] is not None and body[name] is not False}
        - _FIELDS[protocol]
    ):
        raise Refusal(f"The field {min(unknown)!r:.80} is not allowed. A model's [extras] can add a field.")
    if not isinstance(body.get("model"), str) or body["model"] not in models:
        raise Refusal(f"Only the model {min(models, key=len)} is allowed, not {body.get('model')!r:.80}.")
    if body.get("service_tier") not in _USUAL_TIERS:
        raise Refusal("Another service tier has other prices than the ledger's.")
    if (earlier := body.get("previous_response_id")) is not None and str(earlier) not in own_replies:
        raise Refusal("Only a response of this attempt can be continued.")
    _check_tools(body.get("tools"))
    if body.get("functions"):
        _check_tools([{"type": "function", "function": one} for one in _objects(body["functions"])])
    if isinstance(items := body.get("input"), list) and not all(
        one.get("type") or one.get("role") for one in _objects(items)
    ):
        raise Refusal(
            "An input with neither a type nor a role stands for a stored item, which is not allowed."
        )
    for name in _SEARCHED_FIELDS:
        _check_content(body.get(name), "content")


def _check_tools(tools: object) -> None:
    for tool in _objects(tools) if tools is not None else ():
        if not _runs_in_the_sandbox(tool):
            raise Refusal(f"Only tools that the agent runs itself are allowed, not {tool!r:.120}.")
        _check_tools(tool.get("tools"))


def _runs_in_the_sandbox(tool: Json) -> bool:
    function, place = (_objects([tool.get(key) or {}])[0] for key in ("function", "environment"))
    names = (str(part.get("name")) for part in (tool, function))
    if tool.keys() - _TOOL_KEYS or any(map(_SERVERS_NAME.fullmatch, names)):
        return False
    match tool.get("type"):
        case None:
            return "input_schema" in tool
        case "tool_search":
            return tool.get("execution") == "client"
        case "shell":
            return place.get("type") == "local"
    return bool(_CLIENT_TOOL.fullmatch(str(tool["type"])))


def _objects(items: object) -> list[Json]:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Refusal("Tools and inputs must be lists of objects.")
    return list(map(_with_plain_keys, items))


def _check_content(value: object, key: str) -> None:
    if isinstance(value, list):
        for item in value:
            _check_content(item, key)
    elif isinstance(value, dict):
        _check_part(_with_plain_keys(value))
    elif isinstance(value, str) and key not in _FREE_TEXT:
        is_inline = value.startswith("data:")
        if key == "file_id" or _ADDRESS.match(value) or (_ADDRESS_KEY.fullmatch(key) and not is_inline):
            raise Refusal(
                f"The provider would fetch {key!r:.40}. Send the content itself, as text or a data: URL."
            )


def _check_part(part: Json) -> None:
    kind = part.get("type")
    if kind is not None and str(kind) not in _TYPES:
        raise Refusal(f"Content of the type {kind!r:.80} is not allowed.")
    passed_over = _MODELS_OWN | (_CALL_ARGUMENTS if str(kind).endswith(("_call", "tool_use")) else set())
    for key, value in part.items():
        if key == "tools":
            _check_tools(value)
        elif key not in passed_over and not (
            kind == "search_result" and key == "source" and isinstance(value, str)
        ):
            _check_content(value, key)


def _with_plain_keys(part: Json) -> Json:
    """Servers written in Go match keys in any letter case."""
    plain = {key.casefold(): value for key, value in part.items()}
    if len(plain) < len(part):
        raise Refusal("Two keys of one object differ only in letter case.")
    return plain
