"""Opens a listening socket. Imports next to nothing, because it runs before the child starts."""

import errno
import socket

from tapd.errors import TapdError

BACKLOG = 4096


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free one. Clients can connect from now on, and wait to be served."""
    host = "127.0.0.1" if host == "localhost" else host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns Nagle's algorithm off only for sockets that name their protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen(BACKLOG)
    except (OSError, OverflowError, TypeError) as error:
        listener.close()
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise TapdError(f"port {port} is in use: choose another with --port") from error
        cause = getattr(error, "strerror", error)
        raise TapdError(f"cannot listen on {host} port {port}: {cause}") from error
    return listener


def local_url(listener: socket.socket, *, tls: bool = False) -> str:
    """Where a client on this machine finds `listener`."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return f"{'https' if tls else 'http'}://{address}"
