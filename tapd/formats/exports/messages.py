"""`json`: a list of turns, each with its messages and reply in Anthropic's shape, for any API."""

from collections.abc import Iterator

import orjson

from tapd.formats.exports.job import Export, array
from tapd.insight.records import timestamp
from tapd.llm.jsontext import JsonObject, dumps
from tapd.llm.model import (
    Block,
    Conversation,
    Media,
    Opaque,
    Reply,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
)
from tapd.store.session import Turn


def write(export: Export) -> Iterator[bytes]:
    yield from array(export.each(lambda turn: dumps(_entry(turn), orjson.OPT_INDENT_2)))
    yield b"\n"


def _entry(turn: Turn) -> JsonObject:
    row = turn.row
    if row.protocol == "anthropic":
        request, message = turn.context_json or {}, turn.message or {}
    else:
        request, message = _request(turn.conversation or Conversation()), _message(turn.reply)
    return {
        "session": row.session,
        "turn": row.number,
        "timestamp": timestamp(row.started),
        "duration_ms": row.duration_ms,
        "model": row.model or None,
        "error": turn.error,
        "messages": request.get("messages") or [],
        "response": {
            "content": message.get("content") or [],
            "usage": message.get("usage") or {},
            "stop_reason": row.stop,
        },
    } | {name: request[name] for name in ("system", "tools") if request.get(name)}


def _request(conversation: Conversation) -> JsonObject:
    return {
        "system": _content(conversation.system),
        "messages": [
            {"role": message.role, "content": _content(message.blocks)}
            for message in conversation.messages
        ],
        "tools": [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in conversation.tools
        ],
    }


def _message(reply: Reply | None) -> JsonObject:
    if reply is None:
        return {}
    return {"content": _content(reply.blocks), "usage": reply.usage and _usage(reply.usage)}


def _usage(usage: Usage) -> JsonObject:
    return {
        "input_tokens": usage.input,
        "cache_creation_input_tokens": usage.cache_write,
        "cache_read_input_tokens": usage.cache_read,
        "output_tokens": usage.output,
    }


def _content(blocks: tuple[Block, ...]) -> list[JsonObject]:
    return list(map(_block, blocks))


def _block(block: Block) -> JsonObject:
    """Unlike a translation for the gateway, this drops and refuses nothing."""
    match block:
        case Text(text):
            return {"type": "text", "text": text}
        case Thinking(text, signature):
            return {"type": "thinking", "thinking": text, "signature": signature}
        case ToolCall(call_id, name, arguments, server):
            kind = "server_tool_use" if server else "tool_use"
            return {"type": kind, "id": call_id, "name": name, "input": arguments}
        case ToolResult(call_id, blocks, is_error):
            result = {"tool_use_id": call_id, "content": _content(blocks), "is_error": is_error}
            return {"type": "tool_result", **result}
        case Media(media_type, data, url):
            inline = {"type": "base64", "media_type": media_type, "data": data}
            kind = "image" if media_type.startswith("image/") else "document"
            return {"type": kind, "source": inline if data else {"type": "url", "url": url}}
        case Opaque(kind, value):
            return {"type": kind, "value": value}
