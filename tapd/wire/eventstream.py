"""The AWS event stream: checksummed binary frames, each with headers and a payload."""

import struct
from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

MAX_HEADERS = 128 * 2**10
MAX_PAYLOAD = 24 * 2**20

_PRELUDE = struct.Struct("!III")  # total length, headers length, checksum of those two
_OVERHEAD = _PRELUDE.size + 4
_BYTES, _STRING = 6, 7
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class FrameError(ValueError):
    pass


class Frame(NamedTuple):
    raw: bytes
    headers: Mapping[str, str]  # those of type string: no API gives meaning to the others
    payload: bytes


class FrameReader:
    def __init__(self) -> None:
        self._pending = bytearray()
        # Frame after frame has the same headers.
        self._last_block = b""
        self._last_headers: Mapping[str, str] = {}

    def receive_data(self, data: bytes) -> list[Frame]:
        """Raises FrameError at a damaged or oversized frame, after handing out those before it."""
        self._pending += data
        frames = []
        try:
            while frame := self._next_frame():
                frames.append(frame)
        except FrameError:
            if not frames:
                raise
        return frames

    @property
    def trailing_data(self) -> bytes:
        """What has been received and is in no frame."""
        return bytes(self._pending)

    def _next_frame(self) -> Frame | None:
        pending = self._pending
        if len(pending) < _PRELUDE.size:
            return None
        length, headers_length, checksum = _PRELUDE.unpack_from(pending)
        if crc32(pending[:8]) != checksum:
            raise FrameError("the length of an AWS stream frame fails its checksum")
        if (
            headers_length > MAX_HEADERS
            or not 0 <= length - headers_length - _OVERHEAD <= MAX_PAYLOAD
        ):
            raise FrameError(
                f"an AWS stream frame has a size that is not allowed: {length:,} bytes"
            )
        if len(pending) < length:
            return None
        raw = bytes(pending[:length])
        if crc32(raw[:-4]) != int.from_bytes(raw[-4:]):
            raise FrameError("an AWS stream frame fails its checksum")
        payload_start = _PRELUDE.size + headers_length
        block = raw[_PRELUDE.size : payload_start]
        if block != self._last_block:
            self._last_headers, self._last_block = _read_headers(block), block
        del pending[:length]
        return Frame(raw, self._last_headers, raw[payload_start:-4])


def _read_headers(block: bytes) -> dict[str, str]:
    headers = {}
    at = 0
    try:
        while at < len(block):
            name_end = at + 1 + block[at]
            name, kind = block[at + 1 : name_end], block[name_end]
            at = name_end + 1
            if kind in (_BYTES, _STRING):
                start = at + 2
                at = start + int.from_bytes(block[at:start])
                if kind == _STRING:
                    headers[name.decode()] = block[start:at].decode()
            else:
                at += _FIXED_SIZES[kind]
    except (LookupError, UnicodeDecodeError) as error:
        raise FrameError("an AWS stream frame has malformed headers") from error
    if at > len(block):
        raise FrameError("a header overruns its AWS stream frame")
    return headers


def encode(headers: Mapping[str, str], payload: bytes) -> bytes:
    fields = ((name.encode(), value.encode()) for name, value in headers.items())
    block = b"".join(
        b"%c%b%c%b%b" % (len(name), name, _STRING, len(value).to_bytes(2), value)
        for name, value in fields
    )
    return _frame(block, payload)


def replace_payload(raw: bytes, payload: bytes) -> bytes:
    """The frame `raw` with another payload, and its headers as they were."""
    _, headers_length, _ = _PRELUDE.unpack_from(raw)
    return _frame(raw[_PRELUDE.size : _PRELUDE.size + headers_length], payload)


def _frame(block: bytes, payload: bytes) -> bytes:
    lengths = struct.pack("!II", _OVERHEAD + len(block) + len(payload), len(block))
    checked = b"".join([lengths, crc32(lengths).to_bytes(4), block, payload])
    return checked + crc32(checked).to_bytes(4)
