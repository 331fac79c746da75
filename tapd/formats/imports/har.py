"""HAR, from a browser or a proxy. Only its model calls are taken."""

from binascii import a2b_base64
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlsplit
from zlib import crc32

from tapd.formats.imports.documents import records_at
from tapd.formats.imports.found import (
    Found,
    Trace,
    origin_of,
    read_headers,
    read_seconds,
    read_status,
    read_time,
    turn_key,
)
from tapd.formats.imports.source import Source
from tapd.llm.dialect import Dialect
from tapd.llm.jsontext import JsonObject, loads
from tapd.llm.streams import JSON_LINES
from tapd.record.call import Sent
from tapd.record.sorting import route_of
from tapd.store.exchange import Headers, header, read_events, read_message


def read(source: Source) -> Iterator[Found]:
    trace = None
    for found in records_at(source, ("log", "entries"), _calls):
        if not found.original:
            found.trace = trace = trace or Trace.named(found.key, client="har")
        yield found


def _calls(entry: JsonObject, _: bytes) -> Iterator[Found]:
    request, response = entry["request"], entry["response"]
    url, messages = urlsplit(request["url"]), entry.get("_webSocketMessages")
    method = "WEBSOCKET" if messages else request["method"].strip().upper()
    path = url.path + f"?{url.query}" * bool(url.query)
    dialect = route_of(method, path).dialect
    if not dialect and "_session" not in entry:
        return
    began = read_time(entry["startedDateTime"])
    origin, body = origin_of(request["url"]), _text(request.get("postData"))
    sent = Sent(began, method, origin, path, _headers(request), body)
    found = Found(Trace("", {}), "", sent, began + read_seconds(entry.get("time")))
    found.status, found.headers = read_status(response["status"]), _headers(response)
    found.error = str(response.get("_error") or "")
    content = response.get("content") or {}
    found.content_type = str(content.get("mimeType") or header(found.headers, "content-type"))
    found.parts = [(found.ended, _text(content))]
    if timings := entry.get("timings"):
        found.head_at = max(began, found.ended - read_seconds(timings.get("receive")))
    for call in _socket_calls(found, messages) if messages else [found]:
        if _complete(call, dialect, entry):
            yield call


def _complete(found: Found, dialect: Dialect | None, entry: JsonObject) -> bool:
    """Give it its key and its folded reply. False if it is another program's `/messages`."""
    sent, answer = found.sent, b"".join(data for _, data in found.parts)
    assert isinstance(sent.body, bytes)
    found.message = read_message(dialect, answer, list(read_events(found.content_type, answer)))
    if "_session" in entry:
        found.trace = Trace.exported(entry["_session"], client="har")
        found.key = turn_key(entry["_session"], entry["_turn"])
        found.original = found.trace.id, int(entry["_turn"])
        return True
    found.key = f"har:{sent.time}:{found.status}:{crc32(sent.body)}:{crc32(answer)}"
    return "/model" in sent.path or b'"model"' in sent.body or b'"model"' in answer


def _socket_calls(opening: Found, messages: list[JsonObject]) -> list[Found]:
    """Each `response.create`, with what was received until the next."""
    groups: list[list[tuple[float, bytes]]] = []
    for message in messages:
        time, data = read_seconds(message["time"] * 1000), message["data"].encode()
        if message["type"] == "send":
            if b"response.create" in data and loads(data).get("type") == "response.create":
                groups.append([(time, data)])
        elif groups:
            groups[-1].append((time, data.replace(b"\n", b" ") + b"\n"))
    return [
        replace(
            opening,
            sent=opening.sent._replace(time=began, body=body, transport="websocket"),
            ended=parts[-1][0] if parts else began,
            content_type=JSON_LINES,
            head_at=None,
            parts=parts,
        )
        for (began, body), *parts in groups
    ]


def _text(holder: JsonObject | None) -> bytes:
    if not holder or not holder.get("text"):
        return b""
    is_base64 = "base64" in (holder.get("encoding"), holder.get("_encoding"))
    return a2b_base64(holder["text"]) if is_base64 else str.encode(holder["text"])


def _headers(side: JsonObject) -> Headers:
    return read_headers((each["name"], each["value"]) for each in side.get("headers") or ())
