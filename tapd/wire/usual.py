"""Patterns that find, check and frame a usual head in one pass.

Between an agent's calls the processor's caches go cold, so what a relay adds to a call depends on
how much code it touches. A head that fails to match is not refused, but read the long way.

A usual head is HTTP/1.1, keeps its connection alive, has no Proxy-* field, and says how long its
body is at most once, in the plainest way.
"""

import re

from tapd.wire.http import TEXT, TOKEN

_STEERING = "content-length:|transfer-encoding:|connection:|host:|proxy-"
_OTHERS = rf"(?:(?:(?!(?i:{_STEERING})){TOKEN}:{TEXT}|(?i:connection: keep-alive))\r\n)*"
_LENGTH = r"(?i:content-length): ([0-9]{1,19})\r\n"
_CHUNKED = r"(?i:transfer-encoding: chunked)\r\n"
_HOST = r"(?i:host): ([!-~]++)\r\n"
_REQUEST_LINE = r"([A-Z]++) ([!-~]++) HTTP/1\.1\r\n"

# Groups: method, target, host, length. Clients put Host before the length.
REQUEST = re.compile(
    rf"{_REQUEST_LINE}{_OTHERS}{_HOST}{_OTHERS}(?:{_LENGTH}{_OTHERS})?\r\n".encode()
)
# The one group is the length, which a chunked response lacks.
RESPONSE = re.compile(
    rf"HTTP/1\.1 200 OK\r\n{_OTHERS}(?:{_CHUNKED}|{_LENGTH}){_OTHERS}\r\n".encode()
)
