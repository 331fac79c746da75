"""The dialects' writing side: the conversation model, written out in an API's own shape.

`write_reply` answers any request with a given reply. The modules beside this one write replies
event by event (`*_reply`), requests (`*_request`) and errors (`failures`).
"""

from binascii import b2a_base64
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import orjson

from tapd.llm.dialects.reading import model_of
from tapd.llm.jsontext import JsonObject
from tapd.llm.model import Reply
from tapd.llm.writing.anthropic_reply import AnthropicWriter
from tapd.llm.writing.chat_reply import ChatWriter
from tapd.llm.writing.names import ToolName
from tapd.llm.writing.other_replies import CompletionsWriter, ConverseWriter, GeminiWriter
from tapd.llm.writing.responses_reply import ResponsesWriter
from tapd.llm.writing.writer import LiveWriter, Writer
from tapd.wire import eventstream

_LIVE_WRITERS: dict[str, type[LiveWriter]] = {
    "anthropic": AnthropicWriter,
    "openai_chat": ChatWriter,
    "openai_responses": ResponsesWriter,
}
_WRITERS: dict[str, type[Writer]] = {
    **_LIVE_WRITERS,
    "openai_completions": CompletionsWriter,
    "gemini": GeminiWriter,
    "bedrock_converse": ConverseWriter,
}
_AWS_STREAM = "application/vnd.amazon.eventstream"


class Written(NamedTuple):
    content_type: str
    pieces: list[bytes]  # a stream's events one by one, or else the one body


def write_reply(protocol: str, path: str, request: JsonObject, reply: Reply) -> Written:
    """The body that answers `request`, sent to `path`, with `reply`: a stream if it asks for one.

    A reply without an id or a model is given a fresh id, and the model that was asked for.
    """
    writer = _writer(protocol, request, reply)
    reply = replace(reply, model=reply.model or model_of(path, request))
    route, _, query = path.replace("%3A", ":").partition("?")
    if route.endswith("/converse-stream"):
        members = (member for event in writer.stream(reply) for member in event.items())
        return Written(_AWS_STREAM, [_aws_frame(*member) for member in members])
    if route.endswith("/invoke-with-response-stream"):
        payloads = (b2a_base64(orjson.dumps(e), newline=False) for e in writer.stream(reply))
        return Written(_AWS_STREAM, [_aws_frame("chunk", {"bytes": p.decode()}) for p in payloads])
    if route.endswith(":streamGenerateContent") and "alt=sse" not in query:
        return Written("application/json", [orjson.dumps(writer.stream(reply))])
    if request.get("stream") or route.endswith((":streamGenerateContent", ":streamRawPredict")):
        pieces = [*map(writer.frame, writer.stream(reply)), writer.last_frame]
        return Written("text/event-stream", [piece for piece in pieces if piece])
    return Written("application/json", [orjson.dumps(writer.body(reply))])


def write_message(protocol: str, request: JsonObject, reply: Reply) -> JsonObject:
    """`reply` as the API's unstreamed message."""
    return _writer(protocol, request, reply).body(reply)


def write_events(protocol: str, request: JsonObject, reply: Reply) -> list[JsonObject]:
    """`reply` as the API's events without their framing, as a WebSocket carries them."""
    return _writer(protocol, request, reply).stream(reply)


def live_writer(protocol: str, request: JsonObject, tools: Mapping[str, ToolName]) -> LiveWriter:
    """A writer for a reply that is still coming, in Anthropic's API, Chat or Responses."""
    return _LIVE_WRITERS[protocol](request, tools)


def _writer(protocol: str, request: JsonObject, reply: Reply) -> Writer:
    free_form = (call.name for call in reply.tool_calls if isinstance(call.input, str))
    return _WRITERS[protocol](request, {name: ToolName(name, free_form=True) for name in free_form})


def _aws_frame(name: str, payload: JsonObject) -> bytes:
    headers = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    return eventstream.encode(headers, orjson.dumps(payload))
