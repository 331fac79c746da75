"""The token, without which the viewer serves no data, and the addresses that carry it."""

import os
import time
from contextlib import suppress
from pathlib import Path

from tapd.files import read_or_create
from tapd_viewer.presence import folder

HOST = "127.0.0.1"

_TICKET_SECONDS = 120


def token(root: Path) -> str:
    """It is kept, so that open tabs can reconnect to a later viewer."""
    path, fresh = folder(root) / "token", os.urandom(16).hex().encode()
    if not read_or_create(path, fresh).strip():  # an empty one would let anybody in
        path.write_bytes(fresh)
    return path.read_text().strip()


def address(port: int, session: str | None, **secret: str) -> str:
    """The secret is in the fragment, which a browser sends to no one."""
    query = "&".join(map("=".join, secret.items()))
    return f"http://{HOST}:{port}/#/{session or ''}?{query}"


def issue_ticket(root: Path) -> str:
    """A stand-in for the token on a browser's command line, which other users can read."""
    ticket = os.urandom(16).hex()
    (folder(root) / f"ticket-{ticket}").touch(0o600)
    return ticket


def redeem(root: Path, ticket: str) -> bool:
    """Whether `ticket` is good. It is so only once."""
    for path in folder(root).glob("ticket-*"):
        with suppress(FileNotFoundError):
            expired = time.time() - path.stat().st_mtime > _TICKET_SECONDS
            if expired or path.name == f"ticket-{ticket}":
                path.unlink()
                if not expired:
                    return True
    return False
