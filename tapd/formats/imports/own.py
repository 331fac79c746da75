"""tapd's own JSONL, which restores a session with its id, bytes, times and costs."""

import io
import re
from binascii import a2b_base64
from collections.abc import Iterator
from itertools import chain, repeat
from typing import get_args

from tapd.agents.marks import Kind
from tapd.formats.imports.documents import exact_body
from tapd.formats.imports.found import (
    JSON,
    Found,
    Trace,
    origin_of,
    read_headers,
    read_seconds,
    read_status,
    read_time,
    turn_key,
)
from tapd.formats.imports.source import read_object
from tapd.formats.imports.walking import Walker, bytes_at
from tapd.llm.jsontext import Json, JsonObject
from tapd.record.call import Sent
from tapd.record.threads import Place
from tapd.store.exchange import Headers, read_events

_ENDINGS = ("complete", "aborted", "failed")
_TRACE_FIELDS: JsonObject = {
    **dict.fromkeys(("stages", "rules", "dropped"), list),
    **dict.fromkeys(("features", "route"), dict),
    "retries": int,
    "validation": str | None,
}


def is_own(record: JsonObject) -> bool:
    return "session" in record and "state" in record


def read(record: JsonObject, text: bytes) -> Iterator[Found]:
    if record["state"] not in _ENDINGS:
        return  # still in flight: a later export has all of it
    trace = _trace(record)
    found = _exchange(trace, record, text)
    session, number = record["session"], int(record["turn"])
    found.key, found.original = turn_key(session, number), (trace.id, number)
    found.follows = turn_key(session, record["parent"]) if record.get("parent") else ""
    found.sent = found.sent._replace(place=_place(record, number))
    found.stated = {"state": record["state"], "subscription": bool(record.get("subscription"))}
    if (ttft := record.get("ttft_ms")) is not None:
        found.stated["ttft_ms"] = round(read_seconds(ttft) * 1000)
    if (cost := record.get("cost_usd")) is not None:
        found.stated["cost_usd"] = float(+cost)
    if record.get("trace") is not None:
        found.gateway_trace = _gateway_trace(record["trace"])
        if record.get("attempts"):
            texts = Walker(io.BytesIO(bytes_at(text, "attempts"))).items()
            found.attempts = [_exchange(trace, read_object(each), each) for each in texts]
    yield found


def _place(record: JsonObject, number: int) -> Place | None:
    """None for a record that was edited, whose place is then worked out anew."""
    place = Place._make(record.get(name) for name in Place._fields)
    earlier = place.parent, place.retry_of, place.spawned_by
    is_sound = (
        type(place.thread) is str
        and re.fullmatch(r"[a-z]{1,9}(-[0-9]{1,9})?", place.thread)
        and place.kind in get_args(Kind)
        and all(each is None or (type(each) is int and 0 < each < number) for each in earlier)
    )
    return place if is_sound else None


def _trace(record: JsonObject) -> Trace:
    capture = record.get("capture") or {}
    about: JsonObject = {
        name: str(capture[name])
        for name in ("client", "project", "user", "host")
        if name in capture
    }
    about["mode"] = str(capture.get("proxy_mode") or "import")
    about["command"] = list(map(str, capture.get("command", ())))
    about["started"] = read_time(capture.get("started") or record["timestamp"])
    return Trace.exported(record["session"], **about)


def _gateway_trace(trace: JsonObject) -> JsonObject:
    """Its readers take it to be as the gateway writes it."""
    kinds = [(trace[name], kind) for name, kind in _TRACE_FIELDS.items() if name in trace]
    for stage in trace.get("stages", ()):
        kinds += (stage["name"], str), (stage["ms"], int | float)
        read_seconds(stage["ms"])
    if not all(isinstance(value, kind) for value, kind in kinds):
        raise TypeError
    return trace


def _exchange(trace: Trace, record: JsonObject, text: bytes) -> Found:
    def body_of(side: str) -> bytes:
        if "base64" in record[side]:
            return a2b_base64(record[side]["base64"])
        if "raw" in record[side]:
            return str.encode(record[side]["raw"])
        return exact_body(record, text, side, "body")

    request, response = record["request"], record["response"]
    began = read_time(record["timestamp"])
    sent = Sent(
        began,
        str(request["method"]),
        origin_of(record["upstream_base_url"]),
        str(request["path"]),
        _headers(request),
        body_of("request"),
        str(record.get("transport", "http")),
        list(map(str, record.get("lacks", ()))),
        context=exact_body(record, text, "context"),
    )
    found = Found(trace, "", sent, began + read_seconds(record["duration_ms"]))
    found.status, found.headers = read_status(response["status"]), _headers(response)
    found.content_type = str(response.get("content_type", JSON))
    if response.get("head_ms") is not None:
        found.head_at = began + read_seconds(response["head_ms"])
    found.parts = _parts(found, body_of("response"), response.get("event_ms"))
    found.message = response["body"] if isinstance(response["body"], dict) else None
    found.error = str(record.get("error") or "")
    return found


def _parts(found: Found, body: bytes, event_ms: Json) -> list[tuple[float, bytes]]:
    events = [event.raw for event in read_events(found.content_type, body)] if event_ms else []
    if not events or sum(map(len, events)) != len(body):
        return [(found.ended, body)]
    times = (found.sent.time + read_seconds(ms) for ms in event_ms)
    return list(zip(chain(times, repeat(found.ended)), events, strict=False))


def _headers(side: JsonObject) -> Headers:
    return read_headers(side.get("header_list") or side["headers"].items())
