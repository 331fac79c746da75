"""One line for each turn: claude-tap's record, and all that `tapd import` needs to restore it."""

from collections.abc import Iterator

import orjson

from tapd.formats.encoding import is_json, joined_headers, long_text, text_or_base64
from tapd.formats.exports.job import Export
from tapd.insight.records import timestamp, turn_record
from tapd.llm.jsontext import JsonObject, dumps
from tapd.llm.model import Reply
from tapd.store.exchange import Exchange, Headers
from tapd.store.session import Session, Turn

_OF_THE_ROW = (
    *("session", "turn", "timestamp", "thread", "parent", "kind", "retry_of", "spawned_by"),
    *("state", "ttft_ms", "protocol", "usage", "cost_usd", "subscription"),
)


def write(export: Export) -> Iterator[bytes]:
    return export.each(lambda turn: dumps(_record(turn), orjson.OPT_APPEND_NEWLINE))


def _record(turn: Turn) -> JsonObject:
    listed = turn_record(turn.row)
    record: JsonObject = {
        **{name: listed[name] for name in _OF_THE_ROW},
        "request_id": turn.row.name,
        "model": turn.row.model or None,
        "reply": _reply(turn.reply) if turn.reply else _reply_so_far(turn),
        "capture": _capture(turn.session),
        **exchange_record(turn),
    }
    if turn.trace is not None:
        record |= {"trace": turn.trace, "attempts": list(map(exchange_record, turn.attempts))}
    return record


def _reply(reply: Reply) -> JsonObject:
    calls = [{"id": call.id, "name": call.name, "input": call.input} for call in reply.tool_calls]
    return {"text": long_text(reply.text), "tool_calls": calls, "stop": reply.stop}


def _reply_so_far(turn: Turn) -> JsonObject | None:
    blocks = [] if turn.response else turn.live_reply()
    text = "".join(block.text for block in blocks if block.kind == "text")
    return {"text": text, "tool_calls": [], "stop": None} if blocks else None


def _capture(session: Session) -> JsonObject:
    about = session.about
    told = {name: about[name] for name in ("command", "user", "host") if name in about}
    row = session.row
    named = {"client": row.client, "proxy_mode": row.mode, "project": row.project}
    return named | {"started": timestamp(row.started)} | told


def exchange_record(exchange: Exchange) -> JsonObject:
    request, response = exchange.request, exchange.response
    fields: JsonObject = {
        "timestamp": timestamp(request.time),
        "error": exchange.error,
        "lacks": exchange.lacks,
        "duration_ms": response and response.duration_ms,
        "transport": request.transport,
        "upstream_base_url": request.origin,
        "request": {
            "method": request.method,
            "path": request.path,
            **_headers(request.headers),
            **_body(exchange.request_body, is_object=exchange.request_json is not None),
        },
        "response": _response(exchange),
    }
    if context := exchange.rebuilt_body:
        fields["context"] = _on_one_line(context)
    return fields


def _response(exchange: Exchange) -> JsonObject:
    response = exchange.response
    if response is None:
        return {"status": None, "headers": {}, "body": None}
    if exchange.events:
        times = [time for time, _ in exchange.events]
        folded = response.body.decode(errors="replace")
        body = {"body": exchange.message or folded, **_raw(response.body), "event_ms": times}
    else:
        body = _body(response.body, is_object=exchange.message is not None)
    kept = {"content_type": response.content_type, "head_ms": response.head_ms}
    return {"status": response.status, **_headers(response.headers), **kept, **body}


def _headers(headers: Headers) -> JsonObject:
    joined = joined_headers(headers)
    return {"headers": joined} | ({"header_list": headers} if len(joined) < len(headers) else {})


def _body(data: bytes, *, is_object: bool) -> JsonObject:
    """`body`, and `raw` too unless the bytes of `body` in the line are the ones that were sent."""
    if not data:
        return {"body": None}
    if not (is_object or is_json(data)):
        text, is_binary = text_or_base64(data)
        return (
            {"body": data.decode(errors="replace"), "base64": text}
            if is_binary
            else {"body": long_text(text)}
        )
    is_exact = is_object and data[:1] + data[-1:] == b"{}" and not _has_line_end(data)
    return {"body": _on_one_line(data)} | ({} if is_exact else _raw(data))


def _raw(data: bytes) -> JsonObject:
    text, is_binary = text_or_base64(data)
    return {"base64" if is_binary else "raw": long_text(text)}


def _has_line_end(data: bytes) -> bool:
    return b"\n" in data or b"\r" in data


def _on_one_line(document: bytes) -> orjson.Fragment:
    """In JSON, a line end is only ever spacing."""
    return orjson.Fragment(
        document.translate(None, b"\r\n") if _has_line_end(document) else document
    )
