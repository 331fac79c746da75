"""The file that a user names for output, which may also be a link, a pipe or a device."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tapd.errors import TapdError
from tapd.files import drafting


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """`path` gets what is written, once the block has ended well. Its folders are made."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device: there is nothing to keep
            with path.open("wb") as out:
                yield out
        else:
            real = Path(os.path.realpath(path))
            real.parent.mkdir(parents=True, exist_ok=True)
            with drafting(real, 0o666) as out:
                with suppress(FileNotFoundError):
                    shutil.copymode(real, out.name)
                yield out
    except OSError as error:
        raise TapdError(f"cannot write {path}: {error.strerror or error}") from error
