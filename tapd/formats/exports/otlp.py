"""Spans in OpenTelemetry's GenAI conventions, as lines of OTLP/JSON.

A session is a trace, and each turn a span under its root. Ids follow from the names, so a receiver
can tell a span that it has seen.
"""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from urllib.parse import urlsplit

import orjson

from tapd import __version__
from tapd.formats.encoding import milliseconds
from tapd.formats.exports.job import Export
from tapd.formats.exports.trace import error_type
from tapd.llm.jsontext import Json, JsonObject, dumps
from tapd.llm.model import Block, Media, Opaque, Text, Thinking, ToolCall, ToolResult, plain_text
from tapd.store.session import Session, Turn

_INTERNAL, _CLIENT = 1, 3
_ERROR = 2
_BATCH_BYTES = 2**20
_LARGEST_INTEGER = 2**63 - 1

# By a part of the host, and failing that by the API.
_PROVIDERS = {
    "bedrock": "aws.bedrock",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    ".azure.com": "azure.ai.openai",
    "deepseek.com": "deepseek",
    "groq.com": "groq",
    "mistral.ai": "mistral_ai",
    "api.x.ai": "x_ai",
    "grok.com": "x_ai",
}
_APIS = {
    "anthropic": ("anthropic", "chat"),
    "openai_chat": ("openai", "chat"),
    "openai_responses": ("openai", "chat"),
    "openai_completions": ("openai", "text_completion"),
    "gemini": ("gcp.gemini", "generate_content"),
    "bedrock_converse": ("aws.bedrock", "chat"),
}
_FINISH_REASONS = {"end_turn": "stop", "tool_use": "tool_call", "max_tokens": "length"}


def write(export: Export) -> Iterator[bytes]:
    """Each line is one request to a receiver."""
    for session in export.sessions:
        spans, size = [dumps(_root(session))], 0
        for span in export.each(lambda turn: dumps(_span(turn, export.content)), session):
            if size + len(span) > _BATCH_BYTES:
                yield _batch(session, spans)
                spans, size = [], 0
            spans.append(span)
            size += len(span)
        yield _batch(session, spans)


def _batch(session: Session, spans: list[bytes]) -> bytes:
    resource = {
        "service.name": session.row.client or "tapd",
        "host.name": session.about.get("host"),
        "user.name": session.about.get("user"),
        "tapd.project": session.row.project or None,
    }
    scope = {"name": "tapd", "version": __version__}
    scoped = {"scope": scope, "spans": list(map(orjson.Fragment, spans))}
    batch = {"resource": {"attributes": _attributes(resource)}, "scopeSpans": [scoped]}
    return dumps({"resourceSpans": [batch]}, orjson.OPT_APPEND_NEWLINE)


def _root(session: Session) -> JsonObject:
    row = session.row
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": row.client or None,
        "gen_ai.conversation.id": row.id,
        "session.id": row.id,
    }
    return {
        "traceId": _id(row.id, 16),
        "spanId": _id(row.id, 8),
        "name": f"invoke_agent {row.client}".strip(),
        "kind": _INTERNAL,
        **_times(row.started, row.updated),
        "attributes": _attributes(attributes),
    }


def _span(turn: Turn, content: bool) -> JsonObject:
    row = turn.row
    served = (turn.attempts or [turn])[-1]
    host = urlsplit(served.request.origin).hostname or ""
    provider, operation = _APIS.get(served.dialect.name if served.dialect else "", (host, "chat"))
    asked = turn.requested_model or row.model
    failure = error_type(turn)
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": next((v for k, v in _PROVIDERS.items() if k in host), provider),
        "gen_ai.conversation.id": row.session,
        "gen_ai.request.model": asked or None,
        "gen_ai.response.model": row.model if row.model and not failure else None,
        "gen_ai.response.id": turn.reply.id or None if turn.reply else None,
        "gen_ai.response.finish_reasons": [row.stop] if row.stop else None,
        "gen_ai.response.time_to_first_chunk": None if row.ttft_ms is None else row.ttft_ms / 1000,
        "gen_ai.usage.input_tokens": row.prompt_tokens,  # here, with the cached ones
        "gen_ai.usage.cache_read.input_tokens": row.cache_read,
        "gen_ai.usage.cache_creation.input_tokens": row.cache_write,
        "gen_ai.usage.output_tokens": row.output,
        "gen_ai.usage.reasoning.output_tokens": row.reasoning,
        "server.address": host or None,
        "http.response.status_code": row.status,
        "error.type": failure,
        "session.id": row.session,
        "tapd.turn": row.number,
        "tapd.thread": row.thread,
        "tapd.cost_usd": row.cost_usd,
        "tapd.cache_hit": bool(row.cache_hit) if turn.trace else None,
    }
    return {
        "traceId": _id(row.session, 16),
        "spanId": _id(row.name, 8),
        "parentSpanId": _id(row.session, 8),
        "name": f"{operation} {asked}".strip(),
        "kind": _CLIENT,
        **_times(row.started, row.started + (row.duration_ms or 0) / 1000),
        "attributes": _attributes(attributes | _content(turn) if content else attributes),
        "status": {"code": _ERROR, "message": failure} if failure else {},
    }


def _content(turn: Turn) -> JsonObject:
    values: JsonObject = {}
    if asked := turn.conversation:
        values["gen_ai.system_instructions"] = _parts(asked.system)
        values["gen_ai.input.messages"] = [
            {"role": _role(each.role, each.blocks), "parts": _parts(each.blocks)}
            for each in asked.messages
        ]
    if turn.reply_blocks:
        stop = turn.row.stop or "error"
        said = {"role": "assistant", "parts": _parts(turn.reply_blocks)}
        values["gen_ai.output.messages"] = [
            said | {"finish_reason": _FINISH_REASONS.get(stop, stop)}
        ]
    return {name: dumps(value).decode() for name, value in values.items() if value}


def _role(role: str, blocks: tuple[Block, ...]) -> str:
    return "tool" if blocks and all(isinstance(each, ToolResult) for each in blocks) else role


def _parts(blocks: Iterable[Block]) -> list[JsonObject]:
    return list(map(_part, blocks))


def _part(block: Block) -> JsonObject:
    match block:
        case Text(text):
            return {"type": "text", "content": text}
        case Thinking(text):
            return {"type": "reasoning", "content": text}
        case ToolCall(call_id, name, arguments):
            return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
        case ToolResult(call_id):
            return {"type": "tool_call_response", "id": call_id, "response": plain_text(block)}
        case Media(media_type, data, url):
            held = {"type": "blob", "content": data} if data else {"type": "uri", "uri": url}
            return held | {"modality": media_type.partition("/")[0], "mime_type": media_type}
        case Opaque(kind, value):
            return {"type": kind, "content": value}


def _id(name: str, size: int) -> str:
    return blake2b(name.encode(), digest_size=size).hexdigest()


def _times(start: float, end: float) -> JsonObject:
    nanoseconds = [str(milliseconds(time) * 10**6) for time in (start, end)]
    return {"startTimeUnixNano": nanoseconds[0], "endTimeUnixNano": nanoseconds[1]}


def _attributes(values: JsonObject) -> list[JsonObject]:
    return [{"key": k, "value": _value(v)} for k, v in values.items() if v is not None]


def _value(value: Json) -> JsonObject:
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(min(value, _LARGEST_INTEGER))}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": list(map(_value, value))}}
    return {"stringValue": value}
