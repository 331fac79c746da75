"""Fits what policies set to the model that a relayed call goes to.

A rule is written once for every caller and model, so unlike a caller's own fields, its
parameters may be ones that this provider would refuse.
"""

from collections.abc import Set

from tapd.llm.dialects.openai_responses import input_items
from tapd.llm.dialects.reading import without
from tapd.llm.jsontext import JsonObject
from tapd.llm.writing.anthropic_request import with_format_fitted
from tapd.llm.writing.chat_request import refused_by
from tapd.llm.writing.claude_models import abilities
from tapd.llm.writing.options import OutputFormat, read_output_format
from tapd.llm.writing.schemas import instruction

_SAMPLING = ("temperature", "top_p", "top_k")
_VERSION_WITHOUT_SAMPLING = "2026-10-21"
_CHATS_OWN = ("seed", "frequency_penalty", "presence_penalty")
_ANY_OBJECT = OutputFormat(None)


def fitted(
    protocol: str, request: JsonObject, settings: Set[str], version: str
) -> tuple[JsonObject, list[str]]:
    """`request`, in which policies set `settings`, and the names of those that were left out."""
    if protocol == "anthropic":
        request, refused = _for_anthropic(request, settings, version)
    else:
        request, refused = _for_openai(protocol, request, settings)
    if "reasoning_effort" in refused and protocol != "openai_chat":
        holder = "output_config" if protocol == "anthropic" else "reasoning"
        rest = without(request[holder], "effort")
        request = request | {holder: rest} if rest else without(request, holder)
    return without(request, *refused), refused


def _for_anthropic(
    request: JsonObject, settings: Set[str], version: str
) -> tuple[JsonObject, list[str]]:
    able = abilities(request["model"])
    thinks = (request.get("thinking") or {}).get("type") in ("enabled", "adaptive")
    unknown = [*_CHATS_OWN]
    if thinks or not able.sampling or version >= _VERSION_WITHOUT_SAMPLING:
        unknown += _SAMPLING
    if able.thinking != "adaptive":
        unknown.append("reasoning_effort")
    refused = [name for name in unknown if name in settings]
    both = {"temperature", "top_p"}
    if able.sampling == 1 and both & settings and both <= request.keys() - refused:
        refused.append("top_p" if "temperature" in settings else "temperature")
    if "temperature" in settings:
        request = request | {"temperature": min(request["temperature"], 1)}
    return with_format_fitted(request) if "response_format" in settings else request, refused


def _for_openai(
    protocol: str, request: JsonObject, settings: Set[str]
) -> tuple[JsonObject, list[str]]:
    unknown = refused_by(request["model"])
    if protocol == "openai_responses":
        unknown += *_CHATS_OWN, "stop", "top_k"
    elif "max_tokens" in unknown and "max_tokens" in settings and "max_tokens" in request:
        request = without(request, "max_tokens") | {"max_completion_tokens": request["max_tokens"]}
    if "response_format" in settings and read_output_format(protocol, request) == _ANY_OBJECT:
        request = _asking_for_json(protocol, request)
    return request, [name for name in unknown if name in settings and name != "max_tokens"]


def _asking_for_json(protocol: str, request: JsonObject) -> JsonObject:
    """OpenAI refuses `json_object` unless a message has the word."""
    is_chat = protocol == "openai_chat"
    field, items = ("messages", request["messages"]) if is_chat else ("input", input_items(request))
    at = sum(item.get("role") in ("system", "developer") for item in items[:1])
    asking = {"role": "system", "content": instruction(_ANY_OBJECT)}
    return request | {field: [*items[:at], asking, *items[at:]]}
