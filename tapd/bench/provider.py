"""A model provider on loopback, in a process of its own, that says what it is told to say.

It reads a whole request, parses none of its JSON, and sends the first event at once.
"""

import contextlib
import pickle
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from websockets.utils import accept_key

from tapd.bench.link import Link, WebSocket, write_head
from tapd.bench.processes import HOST
from tapd.bench.workloads.call import Answer
from tapd.net.authority import Authority
from tapd.python import python_calling
from tapd.wire.http import RequestHead, parse_request_head

# In an event, this is replaced by the time at which the event is sent.
STAMP = b"@" * 20


class Provider:
    """Use it in a `with` block. Given a folder for its CA, it speaks TLS."""

    def __init__(self, ca_folder: Path | None = None) -> None:
        self.ca_folder = ca_folder
        self.ca = Authority(ca_folder).certificate_path if ca_folder else None
        command = [*python_calling(__name__, "main"), str(ca_folder or "")]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self.port = int(self._read_line())
        self.url = f"{'https' if self.ca else 'http'}://{HOST}:{self.port}"

    def answer_with(self, answer: Answer) -> None:
        """Give this answer to every request from now on, whatever its path."""
        assert self._process.stdin
        pickle.dump(answer, self._process.stdin)
        self._process.stdin.flush()
        self._read_line()

    def _read_line(self) -> bytes:
        assert self._process.stdout
        return self._process.stdout.readline()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()  # it ends with its input


class _Server:
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self.answer = Answer([])
        self.listener = socket.create_server((HOST, 0), backlog=1024)
        self._tls = tls

    def accept_forever(self) -> None:
        while True:
            connection, _ = self.listener.accept()
            threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with contextlib.suppress(EOFError, OSError):
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with contextlib.closing(Link(connection)) as link:
                while not (head := parse_request_head(link.read_head())).get("Upgrade"):
                    self._answer_request(link, head)
                self._answer_messages(link, head)

    def _answer_request(self, link: Link, request: RequestHead) -> None:
        for _ in link.read_body(request):
            pass
        events, content_type, gap = self.answer
        headers = {"Content-Type": content_type, "Transfer-Encoding": "chunked"}
        chunks = [b"%x\r\n%b\r\n" % (len(event), event) for event in events] or [b""]
        chunks[0] = write_head("HTTP/1.1 200 OK", headers) + chunks[0]
        chunks[-1] += b"0\r\n\r\n"
        _pace(link.send, chunks, gap)

    def _answer_messages(self, link: Link, request: RequestHead) -> None:
        key = accept_key(request.get("Sec-WebSocket-Key") or "")
        headers = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": key}
        if request.get("Sec-WebSocket-Extensions"):
            headers["Sec-WebSocket-Extensions"] = "permessage-deflate"
        link.send(write_head("HTTP/1.1 101 Switching Protocols", headers))
        websocket = WebSocket(link, request, client=False)
        for _ in websocket.messages:
            events, _, gap = self.answer
            _pace(lambda event: link.send(websocket.frame(event)), events, gap)
        websocket.say_goodbye()


def _pace(send: Callable[[bytes], None], events: Iterable[bytes], gap: float) -> None:
    for number, event in enumerate(events):
        if number and gap:
            time.sleep(gap)
        send(event.replace(STAMP, b"%020d" % time.monotonic_ns()))


def main() -> None:
    ca_folder = sys.argv[1]
    server = _Server(Authority(Path(ca_folder)).server_context(HOST) if ca_folder else None)
    threading.Thread(target=server.accept_forever, daemon=True).start()
    print(server.listener.getsockname()[1], flush=True)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        server.answer = pickle.load(sys.stdin.buffer)
        print(flush=True)
