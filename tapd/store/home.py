"""Where the store is, and what lies where in it. Light, as it precedes the agent's start."""

import os
from contextlib import suppress
from pathlib import Path

from tapd.errors import TapdError
from tapd.files import read_or_create

FORMAT = 1


def store_root() -> Path:
    """The store's folder. It is made, private, if that can be done."""
    if named := os.environ.get("TAPD_HOME"):
        root = Path(named).expanduser().absolute()
    else:
        from platformdirs import user_data_path

        root = user_data_path("tapd")
    with suppress(OSError):  # whoever needs to write there reports it
        make_private(root)
    return root


def make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(folder.stat().st_mode & 0o700)


def check_format(root: Path) -> None:
    """Refuse a store that a later tapd wrote, before anything in it is touched."""
    with suppress(FileNotFoundError, NotADirectoryError):
        stated = (root / "format").read_bytes().strip()
        if stated.isdigit() and int(stated) > FORMAT:
            raise newer_format(root, int(stated))


def newer_format(path: Path, version: int) -> TapdError:
    return TapdError(
        f"{path} has store format {version}, and this tapd reads up to {FORMAT}: "
        "upgrade tapd, or set TAPD_HOME to another folder"
    )


def prepare(root: Path) -> None:
    """Make `root` ready for writing."""
    check_format(root)
    for folder in (root, root / "sessions", root / "live"):
        make_private(folder)
    read_or_create(root / "format", b"%d\n" % FORMAT)


def new_session_id() -> str:
    return os.urandom(6).hex()


def segment_path(root: Path, session_id: str) -> Path:
    return root / "sessions" / f"{session_id}.seg"


def stored_sessions(root: Path) -> list[str]:
    return sorted(path.stem for path in (root / "sessions").glob("*.seg"))


def store_size(root: Path) -> int:
    """The bytes that history takes: the segments and the catalog."""
    size = 0
    for path in [*(root / "sessions").glob("*.seg"), *root.glob("catalog.sqlite*")]:
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size
