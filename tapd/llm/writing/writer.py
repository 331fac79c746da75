"""What the writers of replies share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar

import orjson

from tapd.llm.dialect import Delta
from tapd.llm.dialects.reading import arguments
from tapd.llm.jsontext import Json, JsonObject
from tapd.llm.model import Block, Reply, Text, Thinking, ToolCall
from tapd.llm.writing.failures import Failure
from tapd.llm.writing.names import ToolName, fresh_id

_PIECE = 48  # characters in each delta when a whole reply is written as a stream


class Writer(ABC):
    """Writes one reply to `request`. `tools` has the client's name for each that the model used."""

    last_frame: ClassVar[bytes] = b""

    def __init__(self, request: JsonObject, tools: Mapping[str, ToolName]) -> None:
        self._request = request
        self._tools = tools

    @abstractmethod
    def body(self, reply: Reply) -> JsonObject: ...

    @abstractmethod
    def stream(self, reply: Reply) -> list[JsonObject]: ...

    def frame(self, event: JsonObject) -> bytes:
        """`event` as a server-sent event."""
        if "type" in event:
            return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), orjson.dumps(event))
        return b"data: %b\n\n" % orjson.dumps(event)

    def _tool(self, name: str) -> ToolName:
        return self._tools.get(name) or ToolName(name)


class LiveWriter(Writer):
    """Writes a reply while it is coming: `start`, `add` each delta, then `finish` or `fail`.

    One block is open at a time. A delta of another block closes it, so text or thinking that
    resumes opens a new block. The events wait in the writer until they are taken.
    """

    has_free_form_calls: ClassVar[bool] = True

    def __init__(self, request: JsonObject, tools: Mapping[str, ToolName]) -> None:
        super().__init__(request, tools)
        self._events: list[JsonObject] = []
        self._block: str | None = None
        self._kind = ""  # of the open block: text, thinking, call or free_form
        self._pieces: list[str] = []
        self._signature = ""
        self._calls = 0

    @abstractmethod
    def start(self, reply: Reply) -> None:
        """Begin with what is known so far: the id, the model and perhaps the prompt's usage."""

    def add(self, delta: Delta) -> None:
        if delta.block != self._block and not self._turn_to(delta):
            return
        if delta.kind == "signature":
            self._signature = delta.text
        elif delta.text:
            self._pieces.append(delta.text)
            if self._kind != "free_form":
                self._grow(delta.text)

    def add_block(self, block: Block) -> None:
        """Add a block that came whole. One that the API has no form for is passed over."""
        self._end_block()
        for delta in _deltas(block):
            self.add(delta)
        self._end_block()

    def finish(self, reply: Reply) -> None:
        """End with the stop reason and usage of `reply`, whose blocks have been added."""
        self._end_block()
        self._finish(reply)

    @abstractmethod
    def fail(self, failure: Failure) -> None: ...

    def take(self) -> list[JsonObject]:
        events, self._events = self._events, []
        return events

    def stream(self, reply: Reply) -> list[JsonObject]:
        self.start(reply)
        for block in reply.blocks:
            self.add_block(block)
        self.finish(reply)
        return self.take()

    def _turn_to(self, delta: Delta) -> bool:
        """Open the block that `delta` is of, unless it is empty or the provider's own business."""
        if not (delta.name or (delta.text and delta.kind in ("text", "thinking", "signature"))):
            return False
        self._end_block()
        self._block = delta.block
        if delta.name:
            tool = self._tool(delta.name)
            self._kind = "free_form" if tool.free_form and self.has_free_form_calls else "call"
            self._calls += 1
            self._open_call(delta.call_id or fresh_id("call_"), tool)
        else:
            self._kind = "text" if delta.kind == "text" else "thinking"
            self._open()
        return True

    def _end_block(self) -> None:
        if self._block is None:
            return
        whole = "".join(self._pieces)
        if self._kind == "free_form":
            self._grow(whole := free_form_input(arguments(whole)))
        elif self._kind == "call" and not whole:
            self._grow(whole := "{}")
        self._close(whole)
        self._block, self._pieces, self._signature = None, [], ""

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _open_call(self, call_id: str, tool: ToolName) -> None: ...

    @abstractmethod
    def _grow(self, text: str) -> None: ...

    @abstractmethod
    def _close(self, whole: str) -> None: ...

    @abstractmethod
    def _finish(self, reply: Reply) -> None: ...


def stop_of(reply: Reply) -> str:
    """Why `reply` stopped. Some servers say `stop` after a call, and clients then do not run it."""
    if reply.stop in (None, "end_turn", "tool_use"):
        return "tool_use" if reply.tool_calls else "end_turn"
    return str(reply.stop)


def free_form_input(value: Json) -> str:
    """The text for a free-form tool, which a model may have wrapped in an object."""
    match value:
        case str(text) | {"input": str(text)}:
            return text
    return arguments_text(value)


def arguments_text(value: Json) -> str:
    return value if type(value) is str else orjson.dumps(value).decode()


def arguments_object(value: Json) -> JsonObject:
    """For the APIs that take nothing but an object, in the wrapper that Anthropic suggests."""
    return value if type(value) is dict else {"INVALID_JSON": arguments_text(value)}


def pieces(text: str) -> Iterator[str]:
    return (text[at : at + _PIECE] for at in range(0, len(text), _PIECE))


def _deltas(block: Block) -> Iterator[Delta]:
    match block:
        case Text(text):
            yield from (Delta("", "text", piece, ()) for piece in pieces(text))
        case Thinking(text, signature):
            yield from (Delta("", "thinking", piece, ()) for piece in pieces(text))
            yield Delta("", "signature", signature, ())
        case ToolCall(call_id, name, value, server=False):
            yield Delta("", "tool_input", "", (), call_id, name)
            yield from (Delta("", "tool_input", p, ()) for p in pieces(arguments_text(value)))
