"""The heads of HTTP/1.1 messages: parsed strictly, and kept with the bytes they came in."""

import re
from dataclasses import dataclass

MAX_HEAD_SIZE = 128 * 1024

_TOKEN = r"[-!#$%&'*+.^_`|~0-9A-Za-z]++"
_TEXT = r"[^\0\r\n]*+"
# A lone LF or CR, a folded line and a space before the colon all fail to match: two
# parsers may read them differently, and heads are passed on as they came.
_FIELDS = rf"((?:{_TOKEN}:{_TEXT}\r\n)*+)\r\n"
_REQUEST = re.compile(rf"({_TOKEN}) ([^\0- \x7f]++) HTTP/(1\.[01])\r\n{_FIELDS}")
_RESPONSE = re.compile(rf"HTTP/(1\.[01]) ([1-9][0-9][0-9])(?: ({_TEXT}))?\r\n{_FIELDS}")

Headers = list[tuple[str, str]]


class ProtocolError(ValueError):
    """The peer sent something that is not HTTP/1.1, or that cannot be framed safely."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Head:
    __slots__ = ()
    version: str  # "1.1" or "1.0"
    headers: Headers
    raw: bytes

    def get(self, name: str) -> str | None:
        """The value of a field, whatever its case; repeats are joined with commas."""
        name = name.lower()
        return ", ".join(v) if (v := [v for n, v in self.headers if n.lower() == name]) else None


@dataclass(slots=True)
class RequestHead(Head):
    method: str
    target: str
    version: str
    headers: Headers
    raw: bytes


@dataclass(slots=True)
class ResponseHead(Head):
    status: int
    reason: str
    version: str
    headers: Headers
    raw: bytes


def parse_request_head(raw: bytes) -> RequestHead:
    """Parse a request line, its fields and the blank line that ends them."""
    if not (match := _REQUEST.fullmatch(raw.decode("latin-1"))):
        raise ProtocolError("malformed request head")
    method, target, version, fields = match.groups()
    return RequestHead(method, target, version, _split_fields(fields), raw)


def parse_response_head(raw: bytes) -> ResponseHead:
    """Parse a status line, its fields and the blank line that ends them."""
    if not (match := _RESPONSE.fullmatch(raw.decode("latin-1"))):
        raise ProtocolError("malformed response head", 502)
    version, status, reason, fields = match.groups("")
    return ResponseHead(int(status), reason, version, _split_fields(fields), raw)


def _split_fields(fields: str) -> Headers:
    lines = (line.partition(":") for line in fields.split("\r\n")[:-1])
    return [(name, value.strip(" \t")) for name, _, value in lines]
