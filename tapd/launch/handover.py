"""Lets a new run have a `--port` that a lingering relay still holds. They meet at a FIFO."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from tapd.errors import TapdError
from tapd.net.listener import listen

_PATIENCE = 2.0  # seconds


def offer_port(root: Path, port: int) -> int | None:
    """A descriptor that becomes readable when a new run wants the port."""
    if not port:
        return None
    with suppress(OSError):
        os.mkfifo(_meeting_place(root, port), 0o600)
    with suppress(OSError):
        return os.open(_meeting_place(root, port), os.O_RDWR | os.O_NONBLOCK)
    return None


def take_port(root: Path, host: str, port: int) -> socket.socket:
    """Raises TapdError if anything but a lingering relay has it."""
    if port and _ask(_meeting_place(root, port)):
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with suppress(TapdError):
                return listen(host, port)
            time.sleep(0.01)
    return listen(host, port)


def _ask(fifo: Path) -> bool:
    try:  # opening fails unless a relay is reading
        with open(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "wb") as line:
            line.write(b"!")
    except OSError:
        return False
    return True


def _meeting_place(root: Path, port: int) -> Path:
    return root / f"port-{port}"
