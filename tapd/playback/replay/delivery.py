"""Turns a recorded response into the answer to a live request."""

from tapd.llm.jsontext import JsonObject
from tapd.llm.masks import MASK
from tapd.playback import answers
from tapd.playback.replay.aliases import Aliases
from tapd.playback.replay.secrets import Secrets
from tapd.playback.responder import Answer, Question
from tapd.store.exchange import Exchange
from tapd.wire.http import Headers

# These told of the connection, or of bytes that are now sent decoded.
_STALE = ("content-encoding", "content-length", "transfer-encoding", "connection", "keep-alive")
_STALE_KINDS = ("upgrade", "sec-websocket-", "alt-svc", "set-cookie", "content-md5", ":")
_STREAMING_ROUTES = ("stream", ":streamgeneratecontent", ":streamrawpredict")


def as_recorded(
    exchange: Exchange,
    question: Question,
    request: JsonObject,
    secrets: Secrets,
    aliases: Aliases,
    *,
    cut: bool,
) -> Answer:
    """The recorded bytes at their times, or the same reply in the framing that is asked for."""

    def restore(data: bytes) -> bytes:
        return secrets.restored(aliases.body(data) if aliases else data)

    response, dialect, events = exchange.response, question.dialect, exchange.events
    if not response or response.status is None:
        return Answer(None, [], [], cut_ms=response.duration_ms if response else 0)
    end, reply = response.duration_ms, exchange.reply
    cut_ms = end if cut else None
    was_on_socket = exchange.request.transport == "websocket"
    if dialect and reply and not cut:
        was = _framing(exchange.request.path, exchange.request_json or {}, was_on_socket)
        wanted = _framing(question.path, request, question.on_socket)
        if reply.error and was_on_socket != question.on_socket:
            status = response.status if response.status >= 400 else 400
            return answers.refusing(question, reply.error, status)
        # An import may have kept a stream only as its final message.
        is_folded = wanted != "document" and not events and response.body.startswith(b"{")
        if response.status < 300 and not reply.error and (was != wanted or is_folded):
            made = answers.saying(question, dialect.name, request, reply)
            keep = bytes if "eventstream" in str(made.headers) else restore
            return made._replace(pieces=[(end, keep(piece)) for _, piece in made.pieces])
    if aliases and events:
        renamed = aliases.in_stream(response.content_type, [event for _, event in events])
        events = [(ms, event) for (ms, _), event in zip(events, renamed, strict=False)]
    if question.on_socket:
        pieces = [(ms, secrets.restored(event.data)) for ms, event in events if event.data]
    elif events:
        pieces = [(ms, event.with_data(secrets.restored(event.data))) for ms, event in events]
    else:
        pieces = [(end, restore(response.body))]
    status = 200 if response.status == 101 else response.status
    return Answer(status, lasting(response.headers), pieces, response.head_ms or 0, cut_ms)


def unpaced(answer: Answer) -> Answer:
    pieces = [(0, piece) for _, piece in answer.pieces]
    return answer._replace(pieces=pieces, head_ms=0, cut_ms=answer.cut_ms and 0)


def lasting(headers: Headers) -> Headers:
    return [
        (name, value)
        for name, value in headers
        if not (name.lower().startswith(_STALE + _STALE_KINDS) or MASK.search(value))
    ]


def _framing(path: str, request: JsonObject, on_socket: bool) -> str:
    route, _, query = path.lower().replace("%3a", ":").partition("?")
    if on_socket:
        return "messages"
    if route.endswith(_STREAMING_ROUTES):
        return "events" if "alt=sse" in query else route.rpartition("/")[2].rpartition(":")[2]
    return "events" if request.get("stream") else "document"
