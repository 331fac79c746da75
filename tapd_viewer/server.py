"""A viewer's life: it serves until it is dismissed, signalled or, in the background, left idle."""

import asyncio
import gc
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import uvloop

from tapd.net.server import Server
from tapd_viewer import presence
from tapd_viewer.shared import Post
from tapd_viewer.site import Site

IDLE_SECONDS = 30 * 60

_TICK_SECONDS = 0.25
_TIDY_TICKS = 20
_MOST_BODY = 2**20


def serve(post: Post, *, idle: float | None = None) -> None:
    """`run` on a loop of its own, until SIGINT or SIGTERM."""

    async def until_signalled() -> None:
        serving = asyncio.create_task(run(post, idle=idle))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        with suppress(asyncio.CancelledError):
            await serving

    # A long session is a million objects, and no garbage. Those that are no longer new are gone
    # through a few at a time, so that no move waits for a long collection.
    gc.set_threshold(20_000, 0, 50)
    uvloop.run(until_signalled())


def serve_in_background() -> None:
    root, listener, registration = sys.argv[1:]
    post = Post(Path(root), socket.socket(fileno=int(listener)), int(registration))
    serve(post, idle=IDLE_SECONDS)


async def run(post: Post, *, idle: float | None = None) -> None:
    site = Site(post.root, post.port)
    server = Server(site.handle, screen=site.screen, max_body=_MOST_BODY)
    try:
        await server.start(post.listener)
        ticks, wanted = 0, time.monotonic()
        while not presence.is_dismissed(post.registration):
            await asyncio.sleep(_TICK_SECONDS)
            if not (ticks := (ticks + 1) % _TIDY_TICKS):
                site.tidy()
            if idle is None or _is_wanted(post.root):
                wanted = time.monotonic()
            elif time.monotonic() > max(wanted, site.last_asked) + idle:
                break
    finally:
        await server.close()
        site.close()
        post.close()


def _is_wanted(root: Path) -> bool:
    return presence.is_held(root, presence.TABS) or presence.is_held(root, presence.RUNS)
