"""Follows the relay's frames, call by call, and hands requests and responses to the scribe."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import orjson

from tapd.llm.jsontext import JsonObject, loads
from tapd.record.answer import Answer
from tapd.record.call import Call, Sent
from tapd.record.scribe import Scribe
from tapd.wire.coding import CodingError, Decoder
from tapd.wire.http import Head, parse_request_head, parse_response_head
from tapd.wire.tee import Frame, Kind

if TYPE_CHECKING:
    from tapd.record.sockets import Socket

MAX_BODY = 256 * 2**20  # once decoded
MAX_UPLOADS = 2**30  # of all the requests that are still coming in

_RESPONSE_DATA = Kind.RESPONSE_DATA  # looking it up is slow in Python 3.11
_GAP = "the rest of the call: the recorder fell behind"


class _Decoding:
    """Undoes a body's content coding, and says in `lacks` what could not be undone."""

    def __init__(self, head: Head, part: str, lacks: list[str]) -> None:
        self._part, self._lacks = part, lacks
        self._decoder: Decoder | None = None
        self._decoded = self._failed = False
        self._unsupported = ""
        try:
            self._decoder = Decoder(head.get("content-encoding") or "", MAX_BODY)
        except CodingError as error:
            self._unsupported = str(error)

    def decode(self, data: bytes) -> bytes:
        if self._failed or not (data and (self._decoder or self._unsupported)):
            return b"" if self._failed else data
        try:
            if not self._decoder:
                raise CodingError(self._unsupported)
            plain = self._decoder.decode(data)
        except CodingError as error:
            # Text under a wrong label is kept. Compressed bytes are not: a secret in them
            # could not be masked, and yet be read.
            if not self._decoded and min(data[:256]) >= ord("\t"):
                self._decoder, self._unsupported = None, ""
                return data
            self.give_up(str(error))
            return b""
        self._decoded |= bool(plain)
        return plain

    def give_up(self, reason: str) -> None:
        if not self._failed:
            self._failed = True
            self._lacks.append(f"the rest of the {self._part}: {reason}")


class _Uploads:
    held = 0


class _Exchange:
    def __init__(self, scribe: Scribe, uploads: _Uploads, frame: Frame) -> None:
        origin, _, head = frame.payload.partition(b" ")
        self._scribe, self._uploads = scribe, uploads
        self._head = parse_request_head(head)
        self._lacks: list[str] = []
        method, target, headers = self._head.method, self._head.target, self._head.headers
        transport = "websocket" if method == "WEBSOCKET" else "http"  # a message to the gateway
        self._sent = Sent(frame.time, method, origin.decode(), target, headers, b"", transport)
        self._body: list[bytes] = []
        self._upload = _Decoding(self._head, "request", self._lacks)
        self._download: _Decoding | None = None
        self._early: list[Frame] = []  # a response that came during the upload
        self._trace: JsonObject | None = None
        self.caller: _Exchange | None = None
        self.attempts: list[Call] = []
        self.call: Call | None = None
        self.socket: Socket | None = None
        self.plain_answer: Answer | None = None  # once it is known to need no decoding

    def receive(self, frame: Frame) -> None:
        if self.socket:
            return self.socket.receive(frame)
        match frame.kind:
            case Kind.REQUEST_DATA:
                if self._uploads.held > MAX_UPLOADS:
                    self._upload.give_up(f"over {MAX_UPLOADS >> 20:,} MB were being sent at once")
                self._body.append(self._upload.decode(frame.payload))
                self._uploads.held += len(self._body[-1])
            case Kind.REQUEST_END:
                self._store_request()
            case Kind.GAP:
                (self.call.answer.lacks if self.call else self._lacks).append(_GAP)
            case Kind.NOTE:
                self._trace = loads(self._scribe.masker.body(frame.payload))
            case Kind.END:
                self._end(frame)
            case _ if self.call:
                self._receive_response(self.call, frame)
            case _:
                self._early.append(frame)
        return None

    def _store_request(self) -> Call:
        if self.call is None:
            self._uploads.held -= sum(map(len, self._body))
            sent = self._sent._replace(
                body=b"".join(self._body), lacks=self._lacks, cut=bool(self._lacks)
            )
            self._body.clear()
            self.call = self._scribe.begin(sent, upstream=self.caller is not None)
            if self.caller:
                self.caller.attempts.append(self.call)
            for frame in self._early:
                self.receive(frame)
        return self.call

    def _receive_response(self, call: Call, frame: Frame) -> None:
        if self.plain_answer:
            return self.plain_answer.receive(frame.payload, frame.time)
        if self._download:
            return call.answer.receive(self._download.decode(frame.payload), frame.time)
        head = parse_response_head(frame.payload)
        call.answer.begin(head.status, head.headers, frame.time)
        if head.status == 101:
            from tapd.record.sockets import Socket

            self.socket = Socket(self._scribe, self._sent, head, call)
        elif head.get("content-encoding"):
            self._download = _Decoding(head, "response", call.answer.lacks)
        else:
            self.plain_answer = call.answer
        return None

    def _end(self, frame: Frame) -> None:
        if not (self.call or self._lacks):
            self._lacks.append("the rest of the request: the call ended during its upload")
        call = self._store_request()
        error = frame.payload.decode(errors="replace")
        self._scribe.finish(call, frame.time, error, trace=self._trace, attempts=self.attempts)


class Calls:
    def __init__(self, scribe: Scribe) -> None:
        self._scribe, self._uploads = scribe, _Uploads()
        self._open: dict[int, _Exchange] = {}

    def receive(self, frame: Frame) -> None:
        exchange = self._open.get(frame.call)
        if exchange and exchange.plain_answer and frame.kind is _RESPONSE_DATA:
            exchange.plain_answer.receive(frame.payload, frame.time)  # nearly every frame
        elif frame.kind is Kind.REQUEST:
            self._open[frame.call] = _Exchange(self._scribe, self._uploads, frame)
        elif exchange:
            if frame.kind is Kind.END:
                del self._open[frame.call]
                self._end_attempts(exchange, frame)
            if frame.kind is Kind.NOTE and "upstream_of" in (note := orjson.loads(frame.payload)):
                exchange.caller = self._open.get(note["upstream_of"], exchange)
            else:
                exchange.receive(frame)

    def unanswered(self) -> Iterator[Call]:
        for exchange in self._open.values():
            if exchange.socket:
                yield from exchange.socket.calls()
            elif exchange.call:
                yield exchange.call

    def open_numbers(self) -> list[int]:
        return list(self._open)

    def _end_attempts(self, caller: _Exchange, frame: Frame) -> None:
        """A caller's hang-up may be teed before that of its call upstream, which has the usage."""
        if any(attempt.response_at is None for attempt in caller.attempts):
            for number, exchange in list(self._open.items()):
                if exchange.caller is caller:
                    self.receive(frame._replace(call=number))
