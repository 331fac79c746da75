"""Files that several processes share: written whole or not at all, and by one at a time."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def drafting(
    path: Path, mode: int = 0o600, publish: Callable[[Path, Path], None] = os.replace
) -> Iterator[BinaryIO]:
    """A new file beside `path`, which takes its place once the block has ended well."""
    draft = path.with_name(f".tapd-{os.urandom(6).hex()}.part")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        publish(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes, mode: int = 0o600) -> None:
    with drafting(path, mode) as file:
        file.write(content)


def read_or_create(path: Path, content: bytes) -> bytes:
    """What `path` holds, which is `content` if it was absent. Processes that race agree."""
    if not path.exists():
        with suppress(FileExistsError), drafting(path, publish=os.link) as file:
            file.write(content)
    return path.read_bytes()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other process has locked `folder`. A crash frees it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
