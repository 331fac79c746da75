"""Waits for a condition, in a thread or on an event loop, and returns its value."""

import asyncio
import time

PATIENCE = 20  # seconds
_PAUSE = 0.005


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(_PAUSE)
    return result


async def until(condition, seconds=PATIENCE, pause=_PAUSE):
    async with asyncio.timeout(seconds):
        while not (result := condition()):
            await asyncio.sleep(pause)
    return result
