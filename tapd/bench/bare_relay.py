"""The floor: a uvloop relay that copies bytes to the provider, and parses and records nothing.

Given a CA's folder, it answers CONNECT and has TLS on both sides.
"""

import asyncio
import contextlib
import ssl
import sys
from pathlib import Path
from typing import cast

import uvloop

from tapd.bench.processes import HOST
from tapd.net.authority import Authority


class _Side(asyncio.Protocol):
    def __init__(self, other: asyncio.Transport) -> None:
        self._other = other

    def data_received(self, data: bytes) -> None:
        self._other.write(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._other.close()


class _Arrival(asyncio.Protocol):
    def __init__(self, upstream: int, tls: tuple[ssl.SSLContext, ssl.SSLContext] | None) -> None:
        self._upstream = upstream
        self._tls = tls

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._client = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._client.pause_reading()
        self._joining = asyncio.create_task(self._join(data))

    async def _join(self, first: bytes) -> None:
        loop = asyncio.get_running_loop()
        back = _Side(self._client)
        inward, outward = self._tls or (None, None)
        upstream, _ = await loop.create_connection(lambda: back, HOST, self._upstream, ssl=outward)
        if inward:
            self._client.write(b"HTTP/1.1 200 OK\r\n\r\n")
            secured = await loop.start_tls(self._client, _Side(upstream), inward, server_side=True)
            assert secured
            upstream.set_protocol(_Side(secured))
        else:
            upstream.write(first)
            self._client.set_protocol(_Side(upstream))
            self._client.resume_reading()


async def _serve(port: str, upstream: str, ca_folder: str) -> None:
    tls = None
    if ca_folder:
        authority = Authority(Path(ca_folder))
        outward = ssl.create_default_context(cafile=authority.certificate_path)
        tls = authority.server_context(HOST), outward
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Arrival(int(upstream), tls), HOST, int(port))
    await server.serve_forever()


def main() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        uvloop.run(_serve(*sys.argv[1:]))
