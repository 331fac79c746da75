"""Accepts connections up to a limit, and ends those that are left when told to close."""

import asyncio
import resource
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from tapd.net.link import Link
from tapd.net.listener import BACKLOG
from tapd.wire.http import write_refusal

MAX_CONNECTIONS = 4096

_FILES_EACH = 3  # the client, its upstream, and that one's other end when it is local
_FILES_SPARE = 64


class Acceptor:
    def __init__(self, serve: Callable[[Link], None]) -> None:
        self.links: set[Link] = set()
        self._serve = serve
        self._limit = MAX_CONNECTIONS
        self._servers: list[asyncio.Server] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, listener: socket.socket) -> None:
        files = _allow_open_files(_FILES_EACH * MAX_CONNECTIONS + _FILES_SPARE)
        self._limit = min(MAX_CONNECTIONS, (files - _FILES_SPARE) // _FILES_EACH)
        loop = asyncio.get_running_loop()
        self._servers.append(await loop.create_server(self._link, sock=listener, backlog=BACKLOG))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` for a connection, at most until `close`."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        for server in self._servers:
            server.close()
        for link in list(self.links):
            link.sever()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, asyncio.sleep(0), return_exceptions=True)

    def admit(self, link: Link) -> None:
        self.links.add(link)
        if len(self.links) <= self._limit:
            self._serve(link)
        else:
            link.write([write_refusal(503, f"more than {self._limit:,} connections are open")])
            link.close()

    def _link(self) -> Link:
        return _AcceptedLink(self)


class _AcceptedLink(Link):
    def __init__(self, acceptor: Acceptor) -> None:
        super().__init__()
        self._acceptor = acceptor

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._acceptor.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._acceptor.links.discard(self)
        super().connection_lost(exc)


def _allow_open_files(wanted: int) -> int:
    """Raise the soft limit, which is 256 on macOS, as far as the system allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return wanted
    for files in (wanted, 10240, hard):  # 10240 is the most that older macOS takes
        if soft < files <= wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
                return files
    return soft
