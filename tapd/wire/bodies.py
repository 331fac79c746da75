"""Finds where an HTTP/1.1 body ends (RFC 9112 §6), and changes none of its bytes.

A framer's `receive_data` returns the body's share of the data and the bytes it left, or raises
ProtocolError.
"""

import re
from dataclasses import dataclass

from tapd.wire.http import MAX_HEAD_SIZE, TEXT, TOKEN, Head, ProtocolError

MAX_CHUNK_LINE = 8 * 1024

# Digits are matched before they are converted: `int` also reads "+1_0", "0x10" and "-1".
_LENGTH = re.compile(r"[0-9]{1,19}")
_SIZE_LINE = re.compile(rf"([0-9A-Fa-f]{{1,16}})[ \t]*+(?:;{TEXT})?\r\n".encode())
_TRAILER_LINE = re.compile(rf"(?:{TOKEN}:{TEXT})?\r\n".encode())


@dataclass(slots=True)
class BodyPiece:
    raw: bytes  # as it came, to be passed on
    content: bytes  # without chunk framing
    last: bool


class SizedBody:
    def __init__(self, length: int) -> None:
        self.missing = length

    def receive_data(self, data: bytes) -> tuple[BodyPiece, bytes]:
        ours, rest = data[: self.missing], data[self.missing :]
        self.missing -= len(ours)
        return BodyPiece(ours, ours, not self.missing), rest


class BodyUntilClose:
    def receive_data(self, data: bytes) -> tuple[BodyPiece, bytes]:
        return BodyPiece(data, data, False), b""


class ChunkedBody:
    def __init__(self) -> None:
        self._missing = 0  # of the current chunk's content
        self._line = b""  # the start of a line whose end has not come
        self._read_line = self._read_size
        self._room = MAX_CHUNK_LINE
        self._done = False

    def receive_data(self, data: bytes) -> tuple[BodyPiece, bytes]:
        """What comes before a fault is handed out first; the fault is raised for the rest."""
        contents = []
        at, size = 0, len(data)
        try:
            while at < size and not self._done:
                if self._missing:
                    contents.append(content := data[at : at + self._missing])
                    self._missing -= len(content)
                    at += len(content)
                else:
                    at = self._take_line(data, at)
        except ProtocolError:
            if not at:
                raise
        return BodyPiece(data[:at], b"".join(contents), self._done), data[at:]

    def _take_line(self, data: bytes, start: int) -> int:
        end = data.find(b"\n", start) + 1
        line = self._line + data[start : end or None]
        if len(line) > self._room:
            raise ProtocolError("a chunk's framing is malformed or too long")
        if not end:
            self._line = line
            return len(data)
        self._read_line(line)
        self._line = b""
        return end

    def _read_size(self, line: bytes) -> None:
        if not (match := _SIZE_LINE.fullmatch(line)):
            raise ProtocolError("malformed chunk size")
        self._missing = int(match[1], 16)
        if self._missing:
            self._read_line, self._room = self._read_chunk_end, 2
        else:
            self._read_line, self._room = self._read_trailer, MAX_HEAD_SIZE

    def _read_chunk_end(self, line: bytes) -> None:
        if line != b"\r\n":
            raise ProtocolError("a chunk does not end where its size says")
        self._read_line, self._room = self._read_size, MAX_CHUNK_LINE

    def _read_trailer(self, line: bytes) -> None:
        if not _TRAILER_LINE.fullmatch(line):
            raise ProtocolError("malformed trailer")
        self._room -= len(line)
        self._done = line == b"\r\n"


Body = SizedBody | ChunkedBody | BodyUntilClose


def declared_body(head: Head) -> Body | None:
    """The framer that a head's fields ask for, or None if they say nothing."""
    if codings := head.tokens("transfer-encoding"):
        if head.version == "1.0" or "chunked" in codings[:-1]:
            raise ProtocolError("faulty Transfer-Encoding")
        return ChunkedBody() if codings[-1] == "chunked" else BodyUntilClose()
    if lengths := head.tokens("content-length"):
        if len(set(lengths)) > 1 or not _LENGTH.fullmatch(lengths[0]):
            raise ProtocolError("invalid Content-Length")
        return SizedBody(int(lengths[0]))
    return None
