"""Reduces a request to what the model's answer depends on.

Histories are paths in one tree, which the recorded and the live requests share. So a message is
cleaned of noise and hashed once, however often it is resent.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import NamedTuple, TypeVar

import orjson

from tapd.insight.changes import without_billing
from tapd.llm.dialects.reading import without
from tapd.llm.jsontext import Json, JsonObject, dumps, loads
from tapd.llm.model import (
    Block,
    Content,
    Conversation,
    Message,
    Opaque,
    Text,
    Thinking,
    Tool,
    ToolCall,
    ToolResult,
)
from tapd.playback.replay.aliases import Aliases
from tapd.playback.replay.noise import Noise, without_secrets

# In any API, these say which run is asking.
_IDS = ("metadata", "client_metadata", "session_id", "sessionId", "request_id", "requestId")
# In those that tapd knows, the model also sees nothing of how to deliver, cache or keep its answer.
_UNSEEN = (
    *("requestMetadata", "diagnostics", "labels", "user", "safety_identifier", "user_prompt_id"),
    *("stream", "stream_options", "stream_id", "store"),
    *("cache_control", "prompt_cache_key", "prompt_cache_retention"),
)

_C = TypeVar("_C", bound=Content)
_Clean = Callable[[str], str]


@dataclass(eq=False, slots=True)
class History:
    """The messages up to one of them. Two that differ only in noise have the same `digest`."""

    before: "History | None" = None
    message: Message | None = None  # cleaned, with its tool calls numbered in place of their ids
    length: int = 0
    digest: bytes = b""
    settled: bytes = b""  # the digest without `results`
    results: tuple[ToolResult, ...] = ()  # the latest, which come in whatever order tools finish
    calls: dict[str, str] = field(default_factory=dict)  # the latest ids, and their numbers
    after: dict[str, "History"] = field(default_factory=dict)  # by the next message, as sent

    def backwards(self) -> Iterator["History"]:
        history = self
        while history.before:
            yield history
            history = history.before


class Fingerprint(NamedTuple):
    setting: Conversation  # all but the messages, cleaned
    parts: tuple[bytes, ...]  # the digests of its model, system prompt, tools and parameters
    history: History
    system_as_sent: int

    @property
    def key(self) -> tuple[bytes, ...]:
        return *self.parts, self.history.digest

    def has_the_noise_of(self, other: "Fingerprint") -> bool:
        return self.history is other.history and self.system_as_sent == other.system_as_sent

    def conversation(self) -> Conversation:
        messages = [each.message for each in self.history.backwards() if each.message]
        return replace(self.setting, messages=tuple(reversed(messages)))


class Fingerprinter:
    def __init__(self, noise: Noise, aliases: Aliases) -> None:
        self._noise, self._aliases = noise, aliases
        self._start = History()
        self._cleaned: dict[tuple[str, _Clean], Content] = {}

    def of(self, conversation: Conversation) -> Fingerprint:
        history = self._start
        for message in conversation.messages:
            history = history.after.get(message.digest) or self._extend(history, message)
        clean = self._noise.in_instructions
        blocks = (self._clean(block, clean) for block in conversation.system)
        system = tuple(block for block in blocks if not isinstance(block, Text) or block.text)
        tools = [self._clean(tool, clean) for tool in conversation.tools]
        tools.sort(key=lambda tool: tool.digest)  # servers add theirs as they come up
        parameters = steady_fields(without(conversation.parameters, *_UNSEEN), without_secrets)
        parts = (
            conversation.model.encode(),
            _hash(*system),
            _hash(*tools),
            orjson.dumps(parameters, option=orjson.OPT_SORT_KEYS),
        )
        setting = Conversation(conversation.model, system, tuple(tools), (), parameters)
        texts = (block.text for block in conversation.system if isinstance(block, Text))
        return Fingerprint(setting, parts, history, hash(tuple(map(without_billing, texts))))

    def _extend(self, before: History, message: Message) -> History:
        spoken = message.role in ("user", "assistant")
        clean = self._noise.in_speech if spoken else self._noise.in_instructions
        settled, results, calls = before.settled, list(before.results), dict(before.calls)
        blocks: list[Block] = []
        for sent in message.blocks:
            block = self._clean(sent, clean)
            if isinstance(block, ToolResult):
                block = replace(block, call_id=calls.get(block.call_id, ""))
                results.append(block)
            else:
                if results and message.role == "assistant":
                    calls = {}
                if isinstance(block, ToolCall):
                    number = calls[block.id] = f"call {before.length}.{len(blocks)}"
                    block = replace(block, id=number)
                settled = _hash(*_in_order(results), block, salt=settled + message.role.encode())
                results = []
            blocks.append(block)
        digest = _hash(*_in_order(results), salt=settled)
        cleaned = Message(message.role, tuple(blocks))
        history = History(before, cleaned, before.length + 1, digest, settled, (*results,), calls)
        before.after[message.digest] = history
        return history

    def _clean(self, content: _C, clean: _Clean) -> _C:
        key = content.digest, clean
        if key not in self._cleaned:
            self._cleaned[key] = self._cleaned_anew(content, clean)
        return self._cleaned[key]  # type: ignore[return-value]

    def _cleaned_anew(self, content: Content, clean: _Clean) -> Content:
        as_recorded = self._aliases.as_recorded
        match content:
            case Text(text):
                return Text(clean(as_recorded(text)))
            case Thinking(text, signature):
                return Thinking(without_secrets(as_recorded(text)), signature)
            case ToolCall(call_id, name, given):
                if self._aliases:
                    given = loads(as_recorded(dumps(given).decode()).encode())
                return ToolCall(call_id, name, _each_string(given, without_secrets))
            case ToolResult(call_id, blocks, is_error, name):
                output = (self._cleaned_anew(block, self._noise.in_output) for block in blocks)
                return ToolResult(call_id, tuple(output), is_error, name)  # type: ignore[arg-type]
            case Opaque(kind, value):
                return Opaque(kind, _each_string(value, clean))
            case Tool(name, description, schema, definition, namespace):
                return Tool(
                    name, clean(description), schema, _each_string(definition, clean), namespace
                )
        return replace(content, cache_mark=None)


def steady_fields(request: JsonObject, clean: _Clean) -> JsonObject:
    return dict(_each_string(without(request, *_IDS), clean))


def _in_order(results: list[ToolResult]) -> list[ToolResult]:
    return sorted(results, key=lambda result: result.call_id)


def _hash(*contents: Content, salt: bytes = b"") -> bytes:
    return blake2b(salt + " ".join(each.digest for each in contents).encode()).digest()[:16]


def _each_string(value: Json, clean: _Clean) -> Json:
    match value:
        case str():
            return clean(value)
        case list():
            return [_each_string(item, clean) for item in value]
        case dict():
            return {name: _each_string(member, clean) for name, member in value.items()}
    return value
