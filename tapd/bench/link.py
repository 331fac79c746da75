"""A blocking HTTP/1.1 or WebSocket connection that does the least it can between two clocks."""

import io
import socket
from collections.abc import Iterator, Mapping

from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Frame, Opcode

from tapd.wire.http import Head
from tapd.wire.websocket import MessageReader, negotiated_deflate


def write_head(start_line: str, headers: Mapping[str, object]) -> bytes:
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{start_line}\r\n{fields}\r\n".encode()


class Link:
    """Each read raises EOFError where the other side has hung up."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connected
        self._file = io.BufferedReader(connected.makefile("rb", 0), 2**16)
        self.send = connected.sendall

    def close(self) -> None:
        self._file.close()
        self._socket.close()

    def read_head(self) -> bytes:
        lines = [self._read_line()]
        while lines[-1] != b"\r\n":
            lines.append(self._read_line())
        return b"".join(lines)

    def read_body(self, head: Head) -> Iterator[bytes]:
        """Yield the body's bytes as they arrive."""
        if head.get("Transfer-Encoding"):
            while size := int(self._read_line(), 16):
                yield from self._read(size)
                self._read_line()
            self._read_line()
        else:
            yield from self._read(int(head.get("Content-Length") or 0))

    def read_some(self, most: int = 2**20) -> bytes:
        if not (data := self._file.read1(most)):
            raise EOFError("the connection was closed")
        return data

    def _read(self, size: int) -> Iterator[bytes]:
        while size:
            data = self.read_some(min(size, 2**18))
            size -= len(data)
            yield data

    def _read_line(self) -> bytes:
        if not (line := self._file.readline()):
            raise EOFError("the connection was closed")
        return line


class WebSocket:
    """One end of a link that has been upgraded. `head` is the other end's half of the handshake."""

    def __init__(self, link: Link, head: Head, *, client: bool) -> None:
        deflate = negotiated_deflate(head.get("Sec-WebSocket-Extensions") or "")
        self._link = link
        self._mask = client
        self._extensions = [PerMessageDeflate(False, False, 15, 15)] if deflate else []
        self._reader = MessageReader(deflate)
        self.messages = self._read_messages()

    def frame(self, message: bytes) -> bytes:
        return Frame(Opcode.TEXT, message).serialize(mask=self._mask, extensions=self._extensions)

    def say_goodbye(self) -> None:
        self._link.send(Frame(Opcode.CLOSE, (1000).to_bytes(2)).serialize(mask=self._mask))

    def _read_messages(self) -> Iterator[bytes]:
        while not self._reader.closed:
            yield from self._reader.receive_data(self._link.read_some())
