"""Reads one direction of an HTTP/1.1 connection as heads and pieces of bodies.

Bytes enter by `receive_data`. `next_head` and `next_piece` each return what they name, return
None when more bytes are needed, or raise ProtocolError. Every final head is followed by at least
one piece, and the caller chooses when to go on to the next message.
"""

import re

from tapd.wire import usual
from tapd.wire.bodies import (
    Body,
    BodyPiece,
    BodyUntilClose,
    ChunkedBody,
    SizedBody,
    declared_body,
)
from tapd.wire.http import (
    MAX_HEAD_SIZE,
    ProtocolError,
    RequestHead,
    ResponseHead,
    parse_request_head,
    parse_response_head,
)

# Signs that an unfinished head will never be valid, such as a TLS record or LF line ends.
_HOPELESS = re.compile(rb"\A[^!-~\r]|\0|(?<!\r)\n")


class _Reader:
    body: Body | None = None  # of the message being read; None between messages

    def __init__(self) -> None:
        self._data = b""
        self._head = bytearray()  # the start of a head whose end has not come

    def receive_data(self, data: bytes) -> None:
        self._data += data

    @property
    def unread(self) -> int:
        return len(self._head) + len(self._data)

    def take_trailing_data(self) -> bytes:
        """What follows the last message, after a change of protocol."""
        data, self._data = self._data, b""
        return data

    def next_piece(self) -> BodyPiece | None:
        body = self.body
        if body is None or not (self._data or (isinstance(body, SizedBody) and not body.missing)):
            return None
        raw, _, last = piece = body.receive_data(self._data)
        self._data = self._data[len(raw) :]
        if last:
            self.body = None
        return piece

    def _next_raw_head(self) -> bytes | None:
        if not self._data:
            return None
        seen = len(self._head)
        data: bytes | bytearray = self._data
        if seen:
            self._head += data
            data = self._head
        end = data.find(b"\r\n\r\n", max(seen - 3, 0), MAX_HEAD_SIZE) + 4
        if end >= 4:
            raw, self._data = bytes(data[:end]), bytes(data[end:])
            self._head.clear()
            return raw
        if _HOPELESS.search(data, seen, MAX_HEAD_SIZE):
            raise ProtocolError("the message is not HTTP/1.1")
        if len(data) >= MAX_HEAD_SIZE:
            raise ProtocolError(f"the head is longer than {MAX_HEAD_SIZE:,} bytes", 431)
        if not seen:
            self._head += data
        self._data = b""
        return None


class RequestReader(_Reader):
    def next_head(self) -> RequestHead | None:
        if not self._head:
            if match := usual.REQUEST.match(self._data, 0, MAX_HEAD_SIZE):
                head = RequestHead()
                head.raw, head.usual, head.host_span = match[0], True, match.span(3)
                head.method, head.target = match[1].decode(), match[2].decode()
                self.body, self._data = SizedBody(int(match[4] or 0)), self._data[match.end() :]
                return head
            self._data = self._data.lstrip(b"\r\n")  # RFC 9112 §2.2
        if not (raw := self._next_raw_head()):
            return None
        head = parse_request_head(raw)
        body = declared_body(head)
        if isinstance(body, BodyUntilClose):
            raise ProtocolError("the last Transfer-Encoding of a request must be chunked")
        if isinstance(body, ChunkedBody) and head.get("content-length") is not None:
            raise ProtocolError("the request has both Transfer-Encoding and Content-Length")
        self.body = body or SizedBody(0)
        return head


class ResponseReader(_Reader):
    def next_head(self, method: str) -> ResponseHead | None:
        """The next head in answer to `method`. No piece follows a 1xx."""
        may_be_usual = not self._head and method != "HEAD" and method != "CONNECT"
        if may_be_usual and (match := usual.RESPONSE.match(self._data, 0, MAX_HEAD_SIZE)):
            head = ResponseHead()
            head.raw, head.usual, head.status, head.reason = match[0], True, 200, "OK"
            self.body = SizedBody(int(match[1])) if match[1] else ChunkedBody()
            self._data = self._data[match.end() :]
            return head
        if not (raw := self._next_raw_head()):
            return None
        head = parse_response_head(raw)
        status = head.status
        if status < 200:
            return head
        if method == "HEAD" or status in (204, 304) or (method == "CONNECT" and status < 300):
            self.body = SizedBody(0)
            return head
        self.body = declared_body(head) or BodyUntilClose()
        if not isinstance(self.body, SizedBody) and head.get("content-length") is not None:
            return parse_response_head(head.without("content-length:"))  # RFC 9112 §6.3
        return head
