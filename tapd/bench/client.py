"""The measuring client: one kept-alive connection, and every byte made before the clock starts."""

import contextlib
import itertools
import socket
import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from websockets.utils import generate_key

from tapd.bench.link import Link, WebSocket, write_head
from tapd.bench.processes import HOST
from tapd.bench.workloads.call import Call
from tapd.errors import TapdError
from tapd.wire.http import ResponseHead, parse_response_head

_PATIENCE = 60  # seconds


@dataclass(frozen=True)
class Route:
    port: int
    ca: Path | None = None  # speak TLS, and trust this
    tunnel_to: int | None = None  # first CONNECT to this port


class Timing(NamedTuple):
    first_ms: float  # from the request's first byte to the first bytes of the reply's body
    last_ms: float
    reply: bytes


class Client:
    def __init__(self, route: Route) -> None:
        self._host = f"{HOST}:{route.tunnel_to or route.port}"
        self._websocket: WebSocket | None = None
        connection = socket.create_connection((HOST, route.port), _PATIENCE)
        self._link = Link(connection)
        if route.tunnel_to:
            self._link.send(write_head(f"CONNECT {self._host} HTTP/1.1", {"Host": self._host}))
            self._read_head(200)
        if route.ca:
            context = ssl.create_default_context(cafile=route.ca)
            context.set_alpn_protocols(["http/1.1"])
            self._link = Link(context.wrap_socket(connection, server_hostname=HOST))

    def close(self) -> None:
        if self._websocket:
            with contextlib.suppress(EOFError, OSError):
                self._websocket.say_goodbye()
                next(self._websocket.messages, None)
        self._link.close()

    def time(self, call: Call) -> Timing:
        request = self._encode(call)
        start = time.perf_counter()
        self._link.send(request)
        pieces = self._read_reply(call)
        reply = [next(pieces, b"")]
        first = time.perf_counter()
        reply += pieces
        return Timing((first - start) * 1000, (time.perf_counter() - start) * 1000, b"".join(reply))

    def stream(self, call: Call) -> Iterator[bytes]:
        """Send `call` now, and yield its reply's bytes as they arrive."""
        self._link.send(self._encode(call))
        return self._read_reply(call)

    def _encode(self, call: Call) -> bytes:
        if call.websocket:
            self._websocket = self._websocket or self._upgrade(call)
            return self._websocket.frame(call.body)
        framing = {"Content-Type": "application/json", "Content-Length": len(call.body)}
        headers = {"Host": self._host, **call.headers, **framing}
        return write_head(f"POST {call.path} HTTP/1.1", headers) + call.body

    def _read_reply(self, call: Call) -> Iterator[bytes]:
        if self._websocket:
            return itertools.islice(self._websocket.messages, len(call.answer.events))
        return self._link.read_body(self._read_head(200))

    def _upgrade(self, call: Call) -> WebSocket:
        headers = {
            "Host": self._host,
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": 13,
            "Sec-WebSocket-Key": generate_key(),
            "Sec-WebSocket-Extensions": "permessage-deflate; client_max_window_bits",
        }
        self._link.send(write_head(f"GET {call.path} HTTP/1.1", {**headers, **call.headers}))
        return WebSocket(self._link, self._read_head(101), client=True)

    def _read_head(self, status: int) -> ResponseHead:
        head = parse_response_head(self._link.read_head())
        if head.status != status:
            cause = b"".join(self._link.read_body(head))[:300]
            raise TapdError(f"a benchmark call was answered with {head.status}: {cause!r}")
        return head
