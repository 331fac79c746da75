"""What happens inside a CONNECT before any HTTP is read: listening in, or passing bytes blind."""

import asyncio
from contextlib import suppress

from tapd.net.dial import Dialer, DialError
from tapd.net.link import Link
from tapd.wire.hello import ClientHello, Speaks, sniff
from tapd.wire.origin import Origin
from tapd.wire.relay import Ending

SILENCE = 0.5  # seconds, after which the server may be the one to speak first


def splice(one: Link, other: Link) -> None:
    """Pass bytes, back-pressure and half-closes both ways, until both have ended."""

    def join(source: Link, sink: Link) -> None:
        def ended(ending: Ending) -> None:
            if ending is Ending.RESET or sink in silent:
                source.close()
                sink.close(ending)
            else:
                silent.add(source)
                sink.half_close()

        if not source.closed:
            source.attach(lambda data: sink.write([data]), ended, sink.throttle)

    silent: set[Link] = set()
    join(one, other)
    join(other, one)


async def listen_in(client: Link, origin: Origin, dialer: Dialer) -> ClientHello | Speaks | Link:
    """What the client speaks, with its bytes left unread; or the upstream, if that spoke first.

    Silence alone decides nothing, since a slow client must still be recorded.
    """
    hearing = asyncio.create_task(_hear_client(client))
    greeting = asyncio.create_task(_hear_upstream(origin, dialer))
    try:
        await asyncio.wait([hearing, greeting], return_when=asyncio.FIRST_COMPLETED)
        if greeting.done() and (upstream := greeting.result()):
            hearing.cancel()
            await asyncio.wait([hearing])
            return upstream
        return await hearing
    finally:
        hearing.cancel()
        greeting.cancel()


async def _hear_client(client: Link) -> ClientHello | Speaks:
    opening = b""
    try:
        while (verdict := sniff(opening)) is Speaks.UNDECIDED and (data := await client.read()):
            opening += data
    finally:
        client.detach(opening)
    return verdict


async def _hear_upstream(origin: Origin, dialer: Dialer) -> Link | None:
    await asyncio.sleep(SILENCE)
    with suppress(DialError):
        upstream, greeting = await dialer.tunnel(origin), b""
        try:
            greeting = await upstream.read()
        finally:
            if not greeting:
                upstream.abort()
        if greeting:
            upstream.detach(greeting)
            return upstream
    return None
