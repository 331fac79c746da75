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


_KINDS = {kind.value: kind for kind in Kind}


class FrameReader:
    def __init__(self) -> None:
        self._held: list[bytes | memoryview] = []
        self._missing = HEADER.size  # before there is anything new to read

    def receive_data(self, data: bytes) -> Iterator[Frame]:
        """Yield the frames that `data` completes."""
        self._held.append(data)
        self._missing -= len(data)
        if self._missing > 0:
            return
        data = b"".join(self._held)
        start, needed = 0, HEADER.size
        while start + HEADER.size <= len(data):
            kind, call, time, length = HEADER.unpack_from(data, start)
            if (end := start + HEADER.size + length) > len(data):
                needed += length
                break
            yield Frame(_KINDS[kind], call, time, data[end - length : end])
            start = end
        self._held = [memoryview(data)[start:]] if start < len(data) else []
        self._missing = start + needed - len(data)
