"""A file that is written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tapd.errors import TapdError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """`path` gets what is written, once the block has ended well. Its folders are made."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device: there is nothing to keep
            with path.open("wb") as out:
                yield out
        else:
            with _drafting(Path(os.path.realpath(path))) as out:
                yield out
    except OSError as error:
        raise TapdError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _drafting(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".tapd-{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as out:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            yield out
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
