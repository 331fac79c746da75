"""The heads of HTTP/1.1 messages: parsed strictly, and kept with the bytes they came in."""

import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus

MAX_HEAD_SIZE = 128 * 1024

TOKEN = r"[-!#$%&'*+.^_`|~0-9A-Za-z]++"
TEXT = r"[\x01-\t\v\f\x0e-\xff]*+"  # all but NUL, CR and LF; `re` scans this spelling faster
# A lone LF or CR, a folded line and a space before the colon all fail to match: two
# parsers may read them differently, and heads are passed on as they came.
_FIELDS = rf"(?:{TOKEN}:{TEXT}\r\n)*\r\n"
_REQUEST = re.compile(rf"({TOKEN}) ([!-~\x80-\xff]++) HTTP/(1\.[01])\r\n{_FIELDS}")
_RESPONSE = re.compile(rf"HTTP/(1\.[01]) ([1-9][0-9][0-9])(?: ({TEXT}))?\r\n{_FIELDS}")

Headers = list[tuple[str, str]]
Fields = Mapping[str, str] | Iterable[tuple[str, str]]


class ProtocolError(ValueError):
    """The peer sent something that is not HTTP/1.1, or that cannot be framed safely."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Head:
    """Fields are looked up in the text when asked for: a relay needs only a few of them."""

    raw: bytes
    version = "1.1"  # or "1.0"
    usual = False  # it matched a pattern of `tapd.wire.usual`, which vouches for some fields
    _lowered = ""

    @property
    def _lower(self) -> str:
        self._lowered = self._lowered or self.raw.decode("latin-1").lower()
        return self._lowered

    @property
    def headers(self) -> Headers:
        lines = (line.partition(":") for line in self.raw.decode("latin-1").split("\r\n")[1:-2])
        return [(name, value.strip(" \t")) for name, _, value in lines]

    def get(self, name: str) -> str | None:
        """The value of a field, whatever its case; repeats are joined with commas."""
        lower, marker = self._lower, f"\n{name.lower()}:"
        at = lower.find(marker)
        if at < 0:
            return None
        values = []
        while at >= 0:
            end = lower.find("\r", at)
            values.append(self.raw[at + len(marker) : end].strip(b" \t"))
            at = lower.find(marker, end)
        return b", ".join(values).decode("latin-1")

    def tokens(self, name: str) -> list[str]:
        """The members of a list field, in lower case."""
        value = self.get(name)
        return [] if value is None else [token.strip(" \t") for token in value.lower().split(",")]

    @property
    def keeps_alive(self) -> bool:
        if self.usual:
            return True
        options = self.tokens("connection")
        return "close" not in options and (self.version == "1.1" or "keep-alive" in options)

    def without(self, prefix: str) -> bytes:
        """The raw head, less the lines that start with `prefix`, which is in lower case."""
        kept, start, marker = [], 0, f"\r\n{prefix}"
        while (at := self._lower.find(marker, start)) >= 0:
            kept.append(self.raw[start:at])
            start = self._lower.find("\r", at + 1)
        return b"".join([*kept, self.raw[start:]])


class RequestHead(Head):
    method: str
    target: str
    host_span: tuple[int, int]  # where a usual head has the value of Host

    @property
    def expects_continue(self) -> bool:
        return "100-continue" in self.tokens("expect")

    def redirected(self, target: str, host: str) -> bytes:
        """The raw head with another target and Host, less the fields meant for a proxy."""
        if self.usual and target == self.target:
            start, end = self.host_span
            return self.raw[:start] + host.encode() + self.raw[end:]
        line = f"{self.method} {target} HTTP/{self.version}".encode("latin-1")
        raw = self.without("proxy-")
        fields = raw[raw.index(b"\r") :]
        if self.get("host") == host:
            return line + fields
        others = _HOST_LINE.split(fields)
        place = int(len(others) > 1)
        return b"".join([line, *others[:place], b"\r\nHost: ", host.encode(), *others[place:]])


class ResponseHead(Head):
    status: int
    reason: str


_HOST_LINE = re.compile(rb"\r\n(?i:host):[^\r]*")


def parse_request_head(raw: bytes) -> RequestHead:
    """Parse a request line, its fields and the blank line that ends them."""
    if not (match := _REQUEST.fullmatch(raw.decode("latin-1"))):
        raise ProtocolError("malformed request head")
    head = RequestHead()
    head.raw = raw
    head.method, head.target, head.version = match.groups()
    return head


def parse_response_head(raw: bytes) -> ResponseHead:
    """Parse a status line, its fields and the blank line that ends them."""
    if not (match := _RESPONSE.fullmatch(raw.decode("latin-1"))):
        # A proxy must take out any space before a response field's colon (RFC 9112 §5.1).
        raw = re.sub(rf"(\r\n{TOKEN})[ \t]++:".encode(), rb"\1:", raw)
        if not (match := _RESPONSE.fullmatch(raw.decode("latin-1"))):
            raise ProtocolError("malformed response head", 502)
    head = ResponseHead()
    head.raw = raw
    head.version, status, head.reason = match.groups("")
    head.status = int(status)
    return head


_REASONS = {status.value: status.phrase for status in HTTPStatus}
_OWN_FIELDS = frozenset({"content-length", "transfer-encoding", "host"})
_WRITTEN_FIELDS = re.compile(rf"(?:{TOKEN}: {TEXT}\r\n)*")


def write_request_head(method: str, target: str, fields: Fields, own_lines: str) -> bytes:
    """Host and framing come only from `own_lines`. Raises ValueError for a malformed part."""
    line = f"{method} {target} HTTP/1.1\r\n"
    if "\n" in method + target or not _REQUEST.fullmatch(line + "\r\n"):
        raise ValueError("the method or the path holds a character that HTTP does not allow")
    return f"{line}{own_lines}{_write_fields(fields)}\r\n".encode("latin-1")


def write_response_head(status: int, fields: Fields, own_lines: str = "") -> bytes:
    """Framing comes only from `own_lines`. Raises ValueError for a malformed field."""
    line = f"HTTP/1.1 {status} {_REASONS.get(status, '')}\r\n"
    return f"{line}{_write_fields(fields)}{own_lines}\r\n".encode("latin-1")


def _write_fields(fields: Fields) -> str:
    pairs = fields.items() if isinstance(fields, Mapping) else fields
    lines = [f"{name}: {value}\r\n" for name, value in pairs if name.lower() not in _OWN_FIELDS]
    text = "".join(lines)
    if text.count("\n") != len(lines) or not _WRITTEN_FIELDS.fullmatch(text):
        raise ValueError("a header holds a character that HTTP does not allow")
    return text


def write_refusal(status: int, cause: str) -> bytes:
    """A connection's last response, in a shape from which every vendor's SDK shows the cause."""
    import json

    error = {"type": "api_error", "message": f"tapd: {cause}"}
    body = json.dumps({"type": "error", "error": error}).encode() + b"\n"
    framing = f"Content-Length: {len(body)}\r\nConnection: close\r\n"
    return write_response_head(status, {"Content-Type": "application/json"}, framing) + body
