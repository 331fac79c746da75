"""Keeps the rules in step with their folder.

The folder is polled. That costs a few `stat` calls, and unlike the system's notifications it
also sees a folder that appears or is replaced, a link's target, and a mounted volume.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tapd.gateway.policy.engine import Engine
from tapd.gateway.policy.folder import Broken, Folder
from tapd.gateway.policy.ledger import Ledger
from tapd.units import counted

LEDGER_FILE = "gateway-injections.jsonl"

_LEDGER_SLACK = 4 * 2**20  # bytes by which its file grows before it is shortened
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
    saver = asyncio.create_task(_keep_saving(engine.ledger, root / LEDGER_FILE, report))
    try:
        yield engine
    finally:
        watcher.cancel()
        saver.cancel()
        with suppress(OSError):
            engine.ledger.save(root / LEDGER_FILE)


async def _keep_saving(ledger: Ledger, file: Path, report: Callable[[str], None]) -> None:
    shortened, has_failed = 0, False
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        try:
            if ledger.save(file) > shortened + _LEDGER_SLACK:
                shortened = await asyncio.to_thread(Ledger.shorten, file)
        except OSError as error:
            if not has_failed:
                report(f"tapd: cannot save {file}: {error.strerror}")
            has_failed = True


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
