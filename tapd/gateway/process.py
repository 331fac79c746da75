"""The gateway as a process: with its recorder and its policies, until a signal ends it."""

import asyncio
import gc
import os
import socket
from collections.abc import Callable, Iterable
from pathlib import Path
from ssl import SSLContext
from typing import NamedTuple

import uvloop

from tapd.errors import TapdError
from tapd.gateway.config import Config
from tapd.gateway.policy import watch_policies
from tapd.gateway.serving import serving
from tapd.net.dial import Dialer
from tapd.net.signals import stop_request
from tapd.net.tee import Tee
from tapd.record.supervisor import Recorder


class Setup(NamedTuple):
    root: Path
    session_id: str
    listener: socket.socket
    config: Config
    policies: Path
    tls: SSLContext | None


def serve_until_signalled(
    setup: Setup,
    on_ready: Callable[[], None],
    report: Callable[[str], None],
    other_ports: Callable[[], Iterable[int]],
) -> list[str]:
    """Returns what went wrong with the recording. `other_ports` are tapd's too, so no upstream."""
    root, listener = setup.root, setup.listener
    about = {"client": "gateway", "mode": "gateway", "command": [], "project": os.getcwd()}
    recorder = Recorder(root, setup.session_id, about, setup.config.secrets)

    async def serve() -> list[str]:
        loop, stopped = asyncio.get_running_loop(), stop_request()
        loop.set_exception_handler(lambda _, context: report(_fault(context.get("exception"))))
        dialer = Dialer.from_environment(os.environ, other_ports)
        tee = Tee(recorder.start)
        try:
            async with (
                watch_policies(setup.policies, report, root) as policies,
                serving(listener, setup.config, policies, dialer, tee, root, setup.tls),
            ):
                gc.freeze()
                try:
                    await asyncio.to_thread(on_ready)
                except TapdError as error:
                    report(f"tapd: {error}")
                await stopped.wait()
        finally:
            await tee.close(recorder.is_at_work)
        return tee.problems()

    return uvloop.run(serve()) + recorder.finish()


def _fault(error: BaseException | None) -> str:
    # Only the kind: the message may quote what a caller sent.
    return f"tapd: the gateway met a fault of its own ({type(error).__name__})"
