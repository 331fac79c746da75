"""Reads the messages of one direction of a WebSocket, and never answers."""

import zlib
from collections.abc import Generator

from websockets.exceptions import PayloadTooBig, ProtocolError
from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import DATA_OPCODES, Frame, Opcode
from websockets.streams import StreamReader

MAX_MESSAGE = 128 * 2**20  # after inflating

_MAX_CONTROL_FRAME = 125


class WebSocketError(ValueError):
    pass


def negotiated_deflate(extensions_header: str) -> bool:
    """Whether a response's Sec-WebSocket-Extensions turns on permessage-deflate."""
    names = (offer.partition(";")[0].strip().lower() for offer in extensions_header.split(","))
    return "permessage-deflate" in names


class MessageReader:
    closed = False  # a close frame came; whatever follows it is ignored

    def __init__(self, deflate: bool, limit: int = MAX_MESSAGE) -> None:
        self._limit = limit
        # The widest window, kept between messages, reads whatever parameters were agreed.
        self._deflate = [PerMessageDeflate(False, True, 15, 15)] if deflate else []
        self._stream = StreamReader()
        self._messages: list[bytes] = []
        self._parser = self._parse()
        self._failure = ""

    def receive_data(self, data: bytes) -> list[bytes]:
        """The text and binary messages that `data` completes.

        Raises WebSocketError at a bad frame or an oversized message, once the messages before it
        are handed out, and from then on: later messages depend on the one that was lost.
        """
        if not (self.closed or self._failure):
            self._stream.feed_data(data)
            try:
                next(self._parser, None)
            except PayloadTooBig:
                self._failure = f"a WebSocket message is longer than {self._limit:,} bytes"
            except ProtocolError as error:
                self._failure = f"a WebSocket frame cannot be read: {error}"
        messages, self._messages = self._messages, []
        if self._failure and not messages:
            raise WebSocketError(self._failure)
        return messages

    def _parse(self) -> Generator[None]:
        message = bytearray()
        fragmented = False
        while not self.closed:
            frame = yield from self._read_frame(self._limit - len(message))
            if frame.opcode not in DATA_OPCODES:
                self.closed = frame.opcode is Opcode.CLOSE
                continue
            if (frame.opcode is Opcode.CONT) != fragmented:
                raise ProtocolError("its fragments are out of order")
            message += frame.data
            if len(message) > self._limit:
                raise PayloadTooBig(len(message), self._limit)
            fragmented = not frame.fin
            if frame.fin:
                self._messages.append(bytes(message))
                self._restart_inflating(message)
                message.clear()

    def _read_frame(self, room: int) -> Generator[None, None, Frame]:
        while len(self._stream.buffer) < 2:
            yield
        return (
            yield from Frame.parse(
                self._stream.read_exact,
                mask=bool(self._stream.buffer[1] & 0x80),
                max_size=max(room, _MAX_CONTROL_FRAME),
                extensions=self._deflate,
            )
        )

    def _restart_inflating(self, message: bytearray) -> None:
        # A sender may end a message with a final block (RFC 7692 §7.2.3.4), where zlib stops.
        for extension in self._deflate:
            if extension.decoder.eof:
                extension.decoder = zlib.decompressobj(-15, zdict=bytes(message[-(2**15) :]))
