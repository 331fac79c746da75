"""Keeps the rules in step with their folder.

The folder is polled. That costs a few `stat` calls, and unlike the system's notifications it
also sees a folder that appears or is replaced, a link's target, and a mounted volume.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from tapd.gateway.policy.engine import Engine
from tapd.gateway.policy.folder import Broken, Folder
from tapd.units import counted

LEDGER_FILE = "gateway-injections.json"

_POLL_SECONDS = 0.1
_SETTLE_SECONDS = 0.04  # editors empty a file, or move it away, before they write it


@asynccontextmanager
async def watch_policies(
    path: Path, report: Callable[[str], None], root: Path
) -> AsyncIterator[Engine]:
    """The policies in `path`, reloaded while entered. `root` is the store.

    Raises TapdError if they are broken at the start, when there is no good set to go on with.
    """
    folder = Folder(path)
    state = folder.state()
    engine = Engine(folder.load())
    engine.ledger.load(root / LEDGER_FILE)
    if len(engine):
        report(f"Policies: {counted(len(engine), 'rule')} from {path}")
    watcher = asyncio.create_task(_watch(folder, state, engine, report))
    try:
        yield engine
    finally:
        watcher.cancel()
        try:
            if engine.ledger:
                engine.ledger.save(root / LEDGER_FILE)
        except OSError as error:
            report(f"tapd: cannot save {root / LEDGER_FILE}: {error.strerror}")


def reload(folder: Folder, engine: Engine) -> str:
    """Returns what to tell the user."""
    try:
        engine.rules = folder.load()
    except Broken as broken:
        return f"tapd: {broken} (keeping the last good set: {counted(len(engine), 'rule')})"
    return f"Policies reloaded: {counted(len(engine), 'rule')}"


async def _watch(
    folder: Folder, loaded: object, engine: Engine, report: Callable[[str], None]
) -> None:
    seen = loaded
    while True:
        await asyncio.sleep(_POLL_SECONDS if seen == loaded else _SETTLE_SECONDS)
        before, seen = seen, folder.state()
        if seen == before != loaded:
            loaded = seen
            report(reload(folder, engine))
