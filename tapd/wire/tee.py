"""What the relay tells the recorder: a stream of frames, each about one call.

A call's frames come in the order of `Kind`, except that the two directions may overlap.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    REQUEST = 1  # the origin (`https://host[:port]`), a space, then the head in origin form
    REQUEST_DATA = 2  # body bytes without chunk framing; after a 101, the client's raw bytes
    REQUEST_END = 3
    RESPONSE = 4  # the final head, or a 101
    RESPONSE_DATA = 5
    GAP = 6  # the recorder fell behind: the call's remaining data frames were dropped
    NOTE = 7  # a JSON object from the gateway, which says what it decided
    END = 8  # empty after a whole response, else what went wrong


class Frame(NamedTuple):
    kind: Kind
    call: int
    time: float  # seconds since the epoch
    payload: bytes


HEADER = struct.Struct("<BIdI")  # kind, call, time, length of the payload


class FrameReader:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def receive_data(self, data: bytes) -> Iterator[Frame]:
        """Yield the frames that `data` completes."""
        self._buffer += data
        while len(self._buffer) >= HEADER.size:
            kind, call, time, length = HEADER.unpack_from(self._buffer)
            end = HEADER.size + length
            if len(self._buffer) < end:
                return
            payload = bytes(memoryview(self._buffer)[HEADER.size : end])
            del self._buffer[:end]
            yield Frame(Kind(kind), call, time, payload)
