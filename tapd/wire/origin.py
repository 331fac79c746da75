"""Where a request goes: scheme, host and port, read from URLs and CONNECT targets."""

import re
from functools import lru_cache
from typing import NamedTuple

from tapd.wire.http import ProtocolError

DEFAULT_PORTS = {"http": 80, "https": 443}

HOST_NAME = re.compile(r"(?=.{1,253}\Z)(?:[-\w]{1,63}\.)*[-\w]{1,63}\.?", re.ASCII)
_AUTHORITY = re.compile(r"(?:\[([0-9a-f.]*:[0-9a-f:.]*)\]|([^:]+))(?::([0-9]{0,5}))?")
_URL = re.compile(r"(?i:(http|ws)(s?))://([^/?#]*)([^#]*)(?:#.*)?", re.ASCII)


class Origin(NamedTuple):
    scheme: str
    host: str  # in lower case; an IPv6 address has no brackets
    port: int
    server_name: str = ""  # the name asked for in TLS, where that is not the host

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def authority(self) -> str:
        """The address as a URL or a Host field spells it."""
        return self.address.removesuffix(f":{DEFAULT_PORTS[self.scheme]}")

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"


@lru_cache(maxsize=256)
def parse_authority(authority: str, scheme: str, default_port: int = 0) -> Origin:
    """Read `host:port`. Raises ProtocolError, which never quotes what may hold a password."""
    match = _AUTHORITY.fullmatch(authority.lower())
    if not match or not (match[1] or HOST_NAME.fullmatch(match[2])):
        raise ProtocolError("the host must be a name or an address, with no credentials")
    port = int(match[3] or default_port)
    if not 0 < port < 2**16:
        raise ProtocolError("the port is missing or out of range")
    return Origin(scheme, match[1] or match[2], port)


@lru_cache(maxsize=64)
def parse_url(url: str) -> tuple[Origin, str, str]:
    """The origin, the authority as written, and the path with its query, never normalised."""
    if not (match := _URL.fullmatch(url)):
        raise ProtocolError("the URL must start with http:// or https://")
    _, secure, authority, path = match.groups()
    scheme = "https" if secure else "http"
    origin = parse_authority(authority, scheme, DEFAULT_PORTS[scheme])
    return origin, authority, path if path.startswith("/") else f"/{path}"


class NextProxy(NamedTuple):
    """Another proxy, through which plain requests to `origin` go in absolute form."""

    origin: Origin
    authorization: str  # a whole field line, or nothing

    def address(self, head: bytes) -> bytes:
        method, _, rest = head[:-2].partition(b" ")
        prefix = str(self.origin).encode() if rest.startswith(b"/") else b""
        return b"%b %b%b%b\r\n" % (method, prefix, rest, self.authorization.encode())
