"""One TCP connection, with TLS of its own.

asyncio's TLS cannot take a ClientHello that was already read, cannot half-close, and reports a
cut connection like a closed one. A relay needs all three, so this drives OpenSSL itself.
"""

import asyncio
import os
import socket
import ssl
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from tapd.wire.relay import Ending

HIGH_WATER = 2**20
LINGER = 5.0  # seconds for which a peer's input is drained after our last byte

_RECORD_SIZE = 2**14
_FULL_READ = 256_000


def ignore(*_: object) -> None:
    pass


class Link(asyncio.Protocol):
    """Keeps what arrives until someone calls `attach`, or takes it with `read`.

    `on_end` hears when the peer stops sending, and once more if the connection then breaks.
    `on_full` hears when writes start to pile up, and when they have drained.
    """

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self.closed = self.full = False
        self._half_closed = self._tcp_ended = False
        self._holds: set[str] = set()
        self._unread: list[bytes] = []
        self._waiter: asyncio.Future[None] | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._tls: ssl.SSLObject | None = None
        self.detach()

    def attach(
        self,
        on_data: Callable[[bytes], None],
        on_end: Callable[[Ending], None],
        on_full: Callable[[bool], None] = ignore,
    ) -> None:
        self._on_data, self._on_end, self._on_full = on_data, on_end, on_full
        ending = self.ending
        if self.full:
            on_full(True)
        if self._unread:
            on_data(self._take_unread())
        if ending and self._on_end is on_end:
            on_end(ending)

    def detach(self, unread: bytes = b"") -> None:
        """Keep input again, starting with `unread`."""
        self._on_data, self._on_end, self._on_full = self._keep, self._wake, ignore
        if unread:
            self._unread.insert(0, unread)

    async def read(self) -> bytes:
        """What has arrived at a detached link; nothing once the peer has ended."""
        while not (self._unread or self.ending or self.closed):
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        return self._take_unread()

    async def start_tls(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """Shake hands on a detached link, as a server if no name is given. Raises OSError."""
        incoming, outgoing = self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = context.wrap_bio(incoming, outgoing, server_name is None, server_name)
        while True:
            try:
                tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                pass
            finally:
                self.write([outgoing.read()])
            if not (data := await self.read()):
                raise ConnectionResetError("the connection closed during the TLS handshake")
            incoming.write(data)
        self._tls = tls
        self.data_received(b"")  # records may have come with the handshake's last

    @property
    def peer(self) -> str:
        address = self._transport.get_extra_info("peername")
        return str(address[0]) if address else ""

    @property
    def broken(self) -> bool:
        return self._transport.is_closing()

    def expire_after(self, seconds: float | None) -> None:
        """Close the connection then, unless this is called again first."""
        if self._expiry:
            self._expiry.cancel()
            self._expiry = None
        if seconds is not None:
            self._expiry = asyncio.get_running_loop().call_later(seconds, self._transport.close)

    def write(self, pieces: list[bytes]) -> None:
        """Never blocks and never raises: a broken connection is reported to `on_end`."""
        if self._half_closed or self._transport.is_closing():
            return
        if len(pieces) == 2 and len(pieces[1]) < _RECORD_SIZE:
            pieces = [pieces[0] + pieces[1]]  # a head and a small body: one record, one plain write
        if tls := self._tls:
            try:
                for piece in pieces:
                    if piece:
                        tls.write(piece)
            except ssl.SSLError:
                self._transport.abort()
            else:
                self._transport.write(self._outgoing.read())
        elif len(pieces) > 1:
            self._transport.writelines([piece for piece in pieces if piece])
        else:
            self._transport.write(pieces[0])

    def hold(self, reason: str, held: bool) -> None:
        """Stop reading for as long as any reason stands."""
        was_held = bool(self._holds)
        (self._holds.add if held else self._holds.discard)(reason)
        if was_held == bool(self._holds) or self._tcp_ended or self._transport.is_closing():
            return
        if was_held:
            self._transport.resume_reading()
        else:
            self._transport.pause_reading()

    def throttle(self, full: bool) -> None:
        """The `on_full` of a link to which this one's input is written."""
        self.hold("peer is full", full)

    def half_close(self, *, notify: bool = True) -> None:
        if self._half_closed or self._transport.is_closing():
            return
        self._half_closed = True
        if self._tls and notify:
            with suppress(ssl.SSLError):  # it would wait for the peer's close_notify
                self._tls.unwrap()
            self._transport.write(self._outgoing.read())
        if self._transport.can_write_eof():
            with suppress(OSError):
                self._transport.write_eof()
        elif not (self._tls and notify):  # the TLS of an https proxy can only close both ways
            self._transport.close()

    def close(self, ending: Ending = Ending.CLOSED) -> None:
        """Send what was written, then end in the way that `ending` names."""
        if self.closed:
            return
        self._stop_listening()
        if self._transport.is_closing():
            return
        if ending is Ending.RESET or (ending is Ending.TRUNCATED and not self._tls):
            with suppress(OSError):
                connection = self._transport.get_extra_info("socket")
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._transport.close()
            return
        self.half_close(notify=ending is Ending.CLOSED)
        if self._tcp_ended:
            self._transport.close()
            return
        # Closing with input unread would reset the connection, and could lose our last bytes.
        for reason in list(self._holds):
            self.hold(reason, False)
        self.expire_after(LINGER)

    def abort(self) -> None:
        """Hang up now, dropping what has not been sent."""
        self._stop_listening()
        if not self.broken or self._transport.get_write_buffer_size():
            self._transport.abort()

    def sever(self) -> None:
        """Hang up now, and let whoever is attached hear of it as a reset."""
        self._end(Ending.RESET)
        self.abort()

    def _stop_listening(self) -> None:
        self.closed = True
        self._on_data = self._on_end = self._on_full = ignore
        self._wake()

    def _keep(self, data: bytes) -> None:
        self._unread.append(data)
        self.hold("unread", sum(map(len, self._unread)) > HIGH_WATER)
        self._wake()

    def _take_unread(self) -> bytes:
        data, self._unread = b"".join(self._unread), []
        self.hold("unread", False)
        return data

    def _wake(self, *_: object) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _end(self, ending: Ending) -> None:
        if self.ending is None or (ending is Ending.RESET and self.ending is not ending):
            self.ending = ending
            self._on_end(ending)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(HIGH_WATER)

    def data_received(self, data: bytes) -> None:
        if len(data) >= _FULL_READ:
            # uvloop would read on for up to 8 MB, while every other stream waited.
            self.hold("others' turn", True)
            asyncio.get_running_loop().call_soon(self.hold, "others' turn", False)
        if not (tls := self._tls):
            self._on_data(data)
            return
        if self.closed or self.ending:
            return
        incoming, records, ending = self._incoming, [], None
        incoming.write(data)
        try:
            # Each read takes one whole record, so asking first saves an exception a call.
            while incoming.pending:
                if not (record := tls.read(_RECORD_SIZE)):
                    raise ssl.SSLZeroReturnError
                records.append(record)
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            ending = Ending.CLOSED if isinstance(error, ssl.SSLZeroReturnError) else Ending.RESET
        if self._outgoing.pending and ending is None:
            self.write([])  # the answer to a key update
        if records:
            self._on_data(b"".join(records))
        if ending:
            self._end(ending)

    def eof_received(self) -> bool:
        self._tcp_ended = True
        if self.closed:
            return False
        self._end(Ending.TRUNCATED if self._tls else Ending.CLOSED)
        return self._transport.can_write_eof()

    def connection_lost(self, exc: Exception | None) -> None:
        self.expire_after(None)
        if exc and not self.closed and self._transport.can_write_eof():
            self._read_last_words()
        if exc or not self._tcp_ended or self._transport.can_write_eof():
            self._end(Ending.RESET)

    def _read_last_words(self) -> None:
        """A server that refuses an upload and closes breaks our write before we read its reply."""
        with suppress(OSError):
            descriptor = self._transport.get_extra_info("socket").fileno()
            while data := os.read(descriptor, HIGH_WATER):
                self.data_received(data)

    def pause_writing(self) -> None:
        self.full = True
        self._on_full(True)

    def resume_writing(self) -> None:
        self.full = False
        self._on_full(False)
