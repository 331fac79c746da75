"""Who serves a store, and who is looking. Locks in its `viewer` folder tell, so a crash cannot lie.

Each viewer keeps the file named after its port locked, and ends when that file is taken away.
Imported before the agent starts, so kept light.
"""

import fcntl
import os
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from tapd import __version__
from tapd.errors import TapdError
from tapd.files import locked
from tapd.store.home import make_private

TABS = "tabs"  # held for each connected tab
RUNS = "runs"  # held by each run that has printed the viewer's address

_PATIENCE = 5.0  # seconds for a dismissed viewer to end


class Viewer(NamedTuple):
    port: int
    version: str
    shared: bool  # the one that runs of tapd use

    @property
    def outdated(self) -> bool:
        return _numbers(self.version) < _numbers(__version__)


def folder(root: Path) -> Path:
    return root / "viewer"


def running(root: Path) -> list[Viewer]:
    found = []
    for path in folder(root).glob("[0-9]*"):
        with suppress(FileNotFoundError, ValueError):
            if is_held(root, path.name):
                version, role, *_ = path.read_text().split()
                found.append(Viewer(int(path.name), version, role == "shared"))
    return found


def register(root: Path, port: int, *, shared: bool) -> int:
    """Announce a viewer, for as long as the descriptor that is returned stays open."""
    for path in folder(root).glob("[0-9]*"):
        if not is_held(root, path.name):
            path.unlink(missing_ok=True)
    descriptor = hold(root, str(port))
    os.write(descriptor, f"{__version__} {'shared' if shared else 'own'}\n".encode())
    return descriptor


def is_dismissed(registration: int) -> bool:
    return not os.fstat(registration).st_nlink


def dismiss(root: Path, viewer: Viewer) -> None:
    """Have `viewer` end, and wait until its port is free."""
    path = folder(root) / str(viewer.port)
    with suppress(FileNotFoundError), path.open() as file:
        path.unlink()
        deadline = time.monotonic() + _PATIENCE
        while _is_locked(file.fileno()):
            if time.monotonic() > deadline:
                raise TapdError(f"the viewer on port {viewer.port} does not end: is it suspended?")
            time.sleep(0.02)


def hold(root: Path, name: str) -> int:
    """Hold `name`, beside any others who do, until the descriptor is closed."""
    descriptor = os.open(folder(root) / name, os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


def is_held(root: Path, name: str) -> bool:
    with suppress(FileNotFoundError), (folder(root) / name).open() as file:
        return _is_locked(file.fileno())
    return False


def alone(root: Path) -> AbstractContextManager[None]:
    """Runs that start together must agree on one viewer."""
    make_private(folder(root))
    return locked(folder(root))


def _is_locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]
