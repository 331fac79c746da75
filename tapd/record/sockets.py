"""A WebSocket to a model: each response that the client asks for is a turn of its own."""

from collections import defaultdict, deque
from collections.abc import Iterator

from tapd.llm.jsontext import object_in
from tapd.llm.streams import JSON_LINES
from tapd.record.call import Call, Sent
from tapd.record.scribe import Scribe
from tapd.record.sorting import route_of
from tapd.wire.http import ResponseHead
from tapd.wire.tee import Frame, Kind
from tapd.wire.websocket import MessageReader, WebSocketError, negotiated_deflate

_ROOM_FOR_STRAYS = 2**19


class Socket:
    """Messages that belong to no turn are kept, in both directions, with the handshake."""

    def __init__(self, scribe: Scribe, opening: Sent, head: ResponseHead, handshake: Call) -> None:
        self._scribe, self._head, self._handshake = scribe, head, handshake
        self._opening = opening._replace(method="WEBSOCKET", transport="websocket")
        self._has_turns = route_of("WEBSOCKET", opening.path).dialect is not None
        deflate = negotiated_deflate(head.get("sec-websocket-extensions") or "")
        self._readers = {
            Kind.REQUEST_DATA: (MessageReader(deflate), self._from_client),
            Kind.RESPONSE_DATA: (MessageReader(deflate), self._from_server),
        }
        self._waiting: defaultdict[str, deque[Call]] = defaultdict(deque)  # by `stream_id`
        handshake.answer.content_type = JSON_LINES

    def receive(self, frame: Frame) -> None:
        if frame.kind in self._readers:
            reader, take = self._readers[frame.kind]
            try:
                for message in reader.receive_data(frame.payload):
                    take(message, frame.time)
            except WebSocketError as failure:
                self._lose_track(str(failure), frame.time)
        elif frame.kind is Kind.GAP:
            self._lose_track("the recorder fell behind", frame.time)
        elif frame.kind is Kind.END:
            error = frame.payload.decode(errors="replace")
            self._end_turns(error or "the WebSocket closed before the reply ended", frame.time)
            self._scribe.finish(self._handshake, frame.time)

    def calls(self) -> Iterator[Call]:
        for calls in self._waiting.values():
            yield from calls

    def _from_client(self, message: bytes, time: float) -> None:
        request = (object_in(message) or {}) if self._has_turns else {}
        if request.get("type") != "response.create":
            return self._keep_stray(message, time)
        call = self._scribe.begin(self._opening._replace(time=time, body=message))
        call.answer.begin(self._head.status, self._head.headers, time, JSON_LINES)
        call.answer.head_ms = None
        return self._waiting[str(request.get("stream_id"))].append(call)

    def _from_server(self, message: bytes, time: float) -> None:
        fields = object_in(message) if b'"stream_id"' in message else None
        stream = str((fields or {}).get("stream_id"))
        if stream not in self._waiting and len(self._waiting) == 1:
            [stream] = self._waiting
        if stream not in self._waiting:
            return self._keep_stray(message, time)
        calls = self._waiting[stream]
        answer = calls[0].answer
        answer.receive(_line(message), time)
        if answer.head_ms is None:
            answer.head_ms = answer.first_byte_ms
        if answer.finished:
            self._scribe.finish(calls.popleft(), time)
            if not calls:
                del self._waiting[stream]
        return None

    def _keep_stray(self, message: bytes, time: float) -> None:
        answer = self._handshake.answer
        if answer.size + len(message) <= _ROOM_FOR_STRAYS:
            answer.receive(_line(message), time)
        elif not answer.lacks:
            answer.lacks.append("some messages: they are not model calls")

    def _lose_track(self, reason: str, time: float) -> None:
        self._readers.clear()
        self._end_turns(f"the recording of this WebSocket stopped: {reason}", time)
        self._scribe.losses[f"on a WebSocket went unrecorded, with all later ones: {reason}"] += 1

    def _end_turns(self, error: str, time: float) -> None:
        for call in self.calls():
            self._scribe.finish(call, time, error)
        self._waiting.clear()


def _line(message: bytes) -> bytes:
    return message.replace(b"\n", b" ") + b"\n"  # in JSON, a newline is only ever spacing
