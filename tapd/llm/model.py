"""The conversation model: the only types that diff, cost, search, exports and the gateway know.

Each dialect reads its API into these. Content has a `digest`, which is the same wherever the
content appears (in a reply, or resent in later requests) and ignores cache marks.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from hashlib import blake2b
from typing import Literal, NamedTuple, TypeAlias, TypeVar, dataclass_transform

import orjson

from tapd.llm.jsontext import Json, JsonObject

BYTES_A_TOKEN = 4  # for estimates, where no provider has counted

Role: TypeAlias = Literal["system", "developer", "user", "assistant"]

# How Claude Code's first system block starts. Its checksum differs in every call.
BILLING_LINE = "x-anthropic-billing-header:"

_C = TypeVar("_C")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def _content(kind: type[_C]) -> type[_C]:
    # Each generated method is compiled at every start, so `Content` writes three of them once.
    return dataclass(frozen=True, eq=False, repr=False)(kind)


@_content
class Content:
    # The lifetime ("5m", "1h") of a prompt-cache breakpoint that the client set here.
    cache_mark: str | None = field(default=None, kw_only=True, compare=False)

    def identity(self) -> Json:
        raise NotImplementedError

    @cached_property
    def digest(self) -> str:
        identity = [type(self).__name__, self.identity()]
        try:
            canonical = orjson.dumps(identity, option=orjson.OPT_SORT_KEYS)
        except orjson.JSONEncodeError:  # orjson reads deeper nesting than it writes
            canonical = orjson.dumps(list(_leaves(identity)))
        return blake2b(canonical, digest_size=8).hexdigest()

    def _compared(self) -> list[Json]:
        return [getattr(self, each.name) for each in fields(self) if each.compare]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({repr(self._compared())[1:-1]})"


@_content
class Text(Content):
    text: str

    def identity(self) -> Json:
        return self.text


@_content
class Thinking(Content):
    text: str  # empty where the provider hides it
    signature: str = ""  # or the encrypted content: opaque, and needed to send the block back
    redacted: bool = False

    def identity(self) -> Json:
        return self.text or self.signature


@_content
class ToolCall(Content):
    id: str
    name: str
    input: Json  # a string for a free-form tool, or for arguments that do not parse
    server: bool = False  # run by the provider, not by the client
    namespace: str = ""

    def identity(self) -> Json:
        return self.id, self.name, self.input


@_content
class ToolResult(Content):
    call_id: str
    blocks: tuple[Block, ...]
    is_error: bool = False
    name: str = ""  # only where the API pairs results with calls by name

    def identity(self) -> Json:
        return self.call_id, self.is_error, [block.digest for block in self.blocks]


@_content
class Media(Content):
    """An image, a document or audio: inline as base64 `data`, or by `url`."""

    media_type: str  # `image/png`; `image/*` where only the family is known
    data: str = ""
    url: str = ""
    name: str = ""

    def identity(self) -> Json:
        return self.media_type, self.data, self.url


@_content
class Opaque(Content):
    """A block with no neutral form, under its API's own type name."""

    type: str
    value: Json

    def identity(self) -> Json:
        return self.type, self.value


Block: TypeAlias = Text | Thinking | ToolCall | ToolResult | Media | Opaque


@_content
class Message(Content):
    """One item of a request's history. Tool results have the role `user` in every API."""

    role: Role
    blocks: tuple[Block, ...]

    def identity(self) -> Json:
        return self.role, [block.digest for block in self.blocks]


@_content
class Tool(Content):
    name: str
    description: str
    schema: Json  # None for a tool that the provider defines, or a free-form one
    definition: JsonObject  # as sent, less its cache mark
    namespace: str = ""  # the group that it was declared in, where an API has those

    def identity(self) -> Json:
        return self.namespace, self.definition


@dataclass(frozen=True, slots=True)
class Conversation:
    """What a request puts before the model."""

    model: str = ""
    system: tuple[Block, ...] = ()
    tools: tuple[Tool, ...] = ()
    messages: tuple[Message, ...] = ()
    parameters: JsonObject = field(default_factory=dict)  # the other fields, in the API's names

    def blocks(self) -> Iterator[Block]:
        yield from self.system
        for message in self.messages:
            yield from message.blocks


class Usage(NamedTuple):
    """Token counts. `input` excludes cached tokens, and `output` includes reasoning."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Charge(NamedTuple):
    """One billed step of a call."""

    model: str  # empty where the reply names none
    usage: Usage
    variant: str = ""  # a way of serving with prices of its own: `speed=fast`, `service_tier=flex`
    searches: int = 0  # of the web, by the provider


@dataclass(frozen=True, slots=True)
class Reply:
    id: str = ""
    model: str = ""
    blocks: tuple[Block, ...] = ()
    # In Anthropic's words for every API: end_turn, tool_use, max_tokens, refusal and so on.
    stop: str | None = None
    usage: Usage | None = None
    charges: tuple[Charge, ...] | None = None  # where the bill is not just `usage` at `model`
    error: str | None = None  # `type: message`, from an error body or an error inside a stream

    @property
    def bill(self) -> tuple[Charge, ...]:
        """What to price. Empty where the provider gave no usage."""
        return self.charges or ((Charge(self.model, self.usage),) if self.usage else ())

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks if isinstance(block, Text))

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that the client must run."""
        return [block for block in self.blocks if isinstance(block, ToolCall) and not block.server]


def is_billing_line(text: str) -> bool:
    """Whether `text` is that line and nothing more."""
    return text.startswith(BILLING_LINE) and "\n" not in text.rstrip()


def plain_text(block: Block) -> str:
    """What a person would read, search or compare in `block`."""
    match block:
        case Text(text) | Thinking(text):
            return text
        case ToolCall(name=name, input=arguments):
            return "\n".join([name, *_leaves(arguments)])
        case ToolResult(blocks=blocks):
            return "\n".join(map(plain_text, blocks))
        case Media(name=name, url=url):
            return name or url
        case Opaque(value=value):
            return "\n".join(_leaves(value))


def _leaves(value: Json) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case dict() as members:
                pending += reversed(members.values())
            case list(items) | tuple(items):
                pending += reversed(items)
            case None:
                pass
            case leaf:
                yield str(leaf)
