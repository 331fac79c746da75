"""Keeps a model's signed reasoning, to give it back beside the calls that it led to.

A client of another API has nowhere to hold it, and the model will not go on without it.
"""

from cachetools import LRUCache
from orjson import dumps

from tapd.llm.dialects.openai_responses import input_items
from tapd.llm.dialects.reading import arguments, without
from tapd.llm.jsontext import Json, JsonObject
from tapd.llm.writing.seals import PREFIX, opened_summary

MAX_KEPT = 32 * 2**20  # bytes of JSON

_THINKING = ("thinking", "redacted_thinking")
_CHAT_FIELDS = (
    *("reasoning_content", "reasoning", "reasoning_text", "reasoning_details", "reasoning_opaque"),
    "extra_content",
)

Owner = tuple[str, str]  # the names of the caller and of the upstream


class Reasoning:
    def __init__(self) -> None:
        self._kept: LRUCache[tuple[Owner, str], JsonObject] = LRUCache(
            MAX_KEPT, getsizeof=lambda said: len(dumps(said))
        )

    def keep(self, owner: Owner, first_call_id: str, message: JsonObject) -> None:
        """Take note of an upstream's `message`, whose first call will come back under that id."""
        if "choices" in message:
            said = message["choices"][0]["message"]
            calls = said.get("tool_calls") or ()
            has_any = any(holder.get(name) for holder in (said, *calls) for name in _CHAT_FIELDS)
        else:
            said = message
            has_any = any(block["type"] in _THINKING for block in message["content"])
        if has_any and len(dumps(said)) <= MAX_KEPT:
            self._kept[owner, first_call_id] = said

    def restore_to_anthropic(self, owner: Owner, messages: list[JsonObject]) -> None:
        for message in messages if self._kept else ():
            calls = _blocks_of_type(message, "tool_use")
            if calls and (said := self._kept.get((owner, calls[0]["id"]))):
                message["content"] = _with_thinking(message["content"], said["content"])

    def restore_to_chat(self, owner: Owner, messages: list[JsonObject]) -> None:
        for message in messages if self._kept else ():
            calls = message.get("tool_calls", ())
            said = self._kept.get((owner, calls[0]["id"])) if calls else None
            # Some servers use the same ids in every turn.
            if said and _inputs(said) == _inputs(message):
                message.pop("reasoning_content", None)
                pairs = zip([message, *calls], [said, *said["tool_calls"]], strict=True)
                for sent, came in pairs:
                    sent |= {name: came[name] for name in _CHAT_FIELDS if came.get(name)}


def lacks_thinking(messages: list[JsonObject]) -> bool:
    """Whether a tool loop is under way that did not open with thinking, as a budget requires."""
    opening = None
    for message in reversed(messages):
        if message["role"] == "assistant":
            opening = message
        elif not _blocks_of_type(message, "tool_result"):
            break
    return opening is not None and opening["content"][0]["type"] not in _THINKING


def without_seals(protocol: str, request: JsonObject) -> JsonObject:
    """`request` less the reasoning that came from another API, which its own would refuse."""
    if protocol == "openai_responses":
        opened = map(opened_summary, input_items(request))
        items = [item for item in opened if not _is_sealed(item, "encrypted_content")]
        return request | {"input": items}
    messages = []
    for message in request["messages"]:
        if type(message["content"]) is list:
            content = [b for b in message["content"] if not _is_sealed(b, "signature")]
            message = content and without(message, "content") | {"content": content}
        if message:
            messages.append(message)
    return request | {"messages": messages}


def _is_sealed(item: JsonObject, field: str) -> bool:
    return str(item.get(field)).startswith(PREFIX)


def _blocks_of_type(message: JsonObject, kind: str) -> list[JsonObject]:
    return [block for block in message["content"] if block["type"] == kind]


def _inputs(said: JsonObject) -> list[Json]:
    return [arguments(call["function"].get("arguments")) for call in said.get("tool_calls") or ()]


def _with_thinking(resent: list[JsonObject], original: list[JsonObject]) -> list[JsonObject]:
    """What the client resent, with each thinking block before the call that it came before."""
    before: dict[str | None, list[JsonObject]] = {}
    thinking: list[JsonObject] = []
    for block in original:
        if block["type"] in _THINKING:
            thinking.append(block)
        elif not before or block["type"] == "tool_use":
            before[block["id"] if before else None], thinking = thinking, []
    content = before.pop(None, [])
    for block in resent:
        if block["type"] not in _THINKING:
            content += *before.pop(block.get("id"), ()), block
    return content + thinking
