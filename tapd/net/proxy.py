"""The recording proxy: decides which connections are read, and counts those that are not."""

import asyncio
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from ssl import SSLContext

from tapd.errors import TapdError
from tapd.net.acceptor import Acceptor
from tapd.net.authority import Authority
from tapd.net.dial import Dialer, DialError
from tapd.net.link import Link
from tapd.net.pair import Pair
from tapd.net.tunnel import listen_in, splice
from tapd.wire.hello import ClientHello, Speaks
from tapd.wire.http import RequestHead, write_refusal
from tapd.wire.origin import DEFAULT_PORTS, Origin
from tapd.wire.relay import STOPPED, Ending, Recording
from tapd.wire.routes import Route, Routes

__all__ = ["Proxy", "Routes"]

MAX_COUNTED_HOSTS = 1000

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


class Proxy:
    """Serves CONNECT, absolute-form and origin-form requests on one listener.

    `routes` may be replaced while serving. With no authority, TLS is passed through unread.
    """

    def __init__(
        self, routes: Routes, authority: Authority | None, dialer: Dialer, tee: Recording
    ) -> None:
        self.unread_hosts: Counter[str] = Counter()
        self.rejected_certificates: Counter[str] = Counter()
        self.routes, self._authority, self._dialer, self._tee = routes, authority, dialer, tee
        self._acceptor = Acceptor(partial(self._relay, route=self._route))
        self._pairs: set[Pair] = set()

    @property
    def open_connections(self) -> int:
        return len(self._acceptor.links)

    async def start(self, listener: socket.socket) -> None:
        port = listener.getsockname()[1]
        self._dialer.refuse(lambda: [port])
        await self._acceptor.start(listener)
        if self.routes.may_use_tls:
            self._dialer.warm_up()

    async def close(self) -> None:
        for pair in list(self._pairs):
            pair.relay.close(STOPPED, Ending.TRUNCATED if pair.relay.busy else Ending.CLOSED)
        await self._acceptor.close()

    def _route(self, head: RequestHead) -> Route:
        origin, _, recorded = route = self.routes.route(head)
        if not recorded:
            _count(self.unread_hosts, origin)
        return route

    def _relay(
        self, client: Link, route: Callable[[RequestHead], Route], origin: Origin | None = None
    ) -> None:
        pair = Pair(client, self._dialer, route, self._tee, self._relay_done)
        self._pairs.add(pair)
        if origin:  # a client that connects early must not wait for a handshake later
            pair.relay.dial(origin)
        pair.start()

    def _relay_done(self, pair: Pair, tunnel: Origin | None) -> None:
        self._pairs.discard(pair)
        if tunnel:
            self._acceptor.spawn(self._tunnel(pair.client, tunnel))

    async def _tunnel(self, client: Link, origin: Origin) -> None:
        if not self.routes.intercepts(origin):
            await self._pass_blind(client, origin, answered=False)
            return
        client.write([_ESTABLISHED])
        match await listen_in(client, origin, self._dialer):
            case Link() as upstream:
                splice(client, upstream)
            case ClientHello(allows_http1=True, server_name=name):
                await self._decrypt(client, origin, name or origin.host)
            case Speaks.HTTP:
                self._read_tunnel(client, origin._replace(scheme="http"))
            case Speaks.UNDECIDED:
                client.close()
            case _:
                await self._pass_blind(client, origin)

    async def _decrypt(self, client: Link, origin: Origin, name: str) -> None:
        if not (context := await self._server_context(name)):
            await self._pass_blind(client, origin)
            return
        try:
            await client.start_tls(context)
        except OSError:  # some clients send an alert, others just hang up
            _count(self.rejected_certificates, origin)
            client.close()
        else:
            self._read_tunnel(client, origin._replace(server_name=name))

    async def _server_context(self, name: str) -> SSLContext | None:
        if authority := self._authority:
            with suppress(TapdError):  # costs the record, and not the call
                loaded = authority.loaded_context(name)
                return loaded or await asyncio.to_thread(authority.server_context, name)
        return None

    def _read_tunnel(self, client: Link, origin: Origin) -> None:
        self._relay(client, lambda head: (origin, head.raw, True), origin)

    async def _pass_blind(self, client: Link, origin: Origin, *, answered: bool = True) -> None:
        _count(self.unread_hosts, origin)
        try:
            upstream = await self._dialer.tunnel(origin)
        except DialError as error:
            if not answered:
                client.write([write_refusal(502, str(error))])
            client.close()
            return
        if not answered:
            client.write([_ESTABLISHED])
        splice(client, upstream)


def _count(counter: Counter[str], origin: Origin) -> None:
    name = origin.host if origin.port in DEFAULT_PORTS.values() else origin.address
    if name in counter or len(counter) < MAX_COUNTED_HOSTS:
        counter[name] += 1
