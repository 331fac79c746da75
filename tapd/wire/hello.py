"""Tells from a tunnel's first bytes what the client speaks: TLS, plain HTTP or something else."""

import re
from enum import Enum, auto
from typing import NamedTuple

from tapd.wire.origin import HOST_NAME

# An opening is judged anew at each read, so both are kept small. Real ones take a record of 2 KB.
MAX_OPENING = 16 * 1024
MAX_RECORDS = 32

_HANDSHAKE_RECORD = b"\x16\x03"
_CLIENT_HELLO = 1
_SERVER_NAME, _ALPN = b"\x00\x00", b"\x00\x10"
_REQUEST_LINE = re.compile(rb"[-A-Z]+ [^\0- ]+ HTTP/1\.[01]\r\n")
_REQUEST_LINE_START = re.compile(rb"[-A-Z]*(?: [^\0- ]*(?: [HTP/01.]{0,8}\r?)?)?")


class Speaks(Enum):
    UNDECIDED = auto()
    HTTP = auto()
    OTHER = auto()


class ClientHello(NamedTuple):
    server_name: str | None  # a client sends none for an IP address
    protocols: tuple[bytes, ...]

    @property
    def allows_http1(self) -> bool:
        return not self.protocols or not {b"http/1.1", b"http/1.0"}.isdisjoint(self.protocols)


def sniff(opening: bytes) -> ClientHello | Speaks:
    """Judge all that the client has sent so far."""
    verdict: ClientHello | Speaks
    if _HANDSHAKE_RECORD.startswith(opening[:2]):
        try:
            verdict = _read_records(opening)
        except ValueError:
            return Speaks.OTHER
    elif _REQUEST_LINE.match(opening):
        return Speaks.HTTP
    else:
        verdict = Speaks.UNDECIDED if _REQUEST_LINE_START.fullmatch(opening) else Speaks.OTHER
    if verdict is Speaks.UNDECIDED and len(opening) > MAX_OPENING:
        return Speaks.OTHER
    return verdict


class _Cursor:
    """Reads the fields of RFC 8446 §3. Raises ValueError at one that overruns."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def __bool__(self) -> bool:
        return self._at < len(self._data)

    def take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise ValueError("a field overruns the ClientHello")
        return self._data[start : self._at]

    def vector(self, length_size: int) -> bytes:
        return self.take(int.from_bytes(self.take(length_size)))


def _read_records(opening: bytes) -> ClientHello | Speaks:
    """A hello may be spread over several records."""
    message = bytearray()
    at = 0
    for _ in range(MAX_RECORDS):
        end = at + 5 + int.from_bytes(opening[at + 3 : at + 5])
        if end > len(opening):
            return Speaks.UNDECIDED
        message += opening[at + 5 : end]
        if not opening.startswith(_HANDSHAKE_RECORD, at) or message[:1] != bytes([_CLIENT_HELLO]):
            raise ValueError("not a ClientHello")
        if len(message) >= 4 + int.from_bytes(message[1:4]):
            return _read_hello(_Cursor(_Cursor(bytes(message[1:])).vector(3)))
        at = end
    return Speaks.OTHER


def _read_hello(hello: _Cursor) -> ClientHello:
    hello.take(2 + 32)  # version, random
    for length_size in (1, 2, 1):  # session, cipher suites, compression methods
        hello.vector(length_size)
    extensions = _Cursor(hello.vector(2) if hello else b"")
    name, protocols = None, []
    while extensions:
        kind, content = extensions.take(2), _Cursor(extensions.vector(2))
        if kind == _SERVER_NAME:
            name = _Cursor(content.vector(2)[1:]).vector(2).decode("ascii").lower()
            if not HOST_NAME.fullmatch(name):
                raise ValueError("the server name is no host name")
        elif kind == _ALPN:
            offers = _Cursor(content.vector(2))
            while offers:
                protocols.append(offers.vector(1))
    return ClientHello(name, tuple(protocols))
