"""The signals that end a server in the foreground."""

import asyncio
import signal


def stop_request() -> asyncio.Event:
    """Set by Ctrl+C, by SIGTERM, and by a hang-up unless that is ignored, as under `nohup`."""
    requested = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, requested.set)
    return requested
