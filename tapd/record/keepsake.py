"""What a masker has learnt, kept for the recorder that replaces a dead one.

It waits in a pipe that the relay holds open, so it never reaches the disk.
"""

import os
from contextlib import suppress
from typing import NamedTuple

_ALL = 2**20  # more than a pipe holds


class Keepsake(NamedTuple):
    """The ends of a pipe that does not block."""

    reading: int
    writing: int

    @classmethod
    def open(cls) -> "Keepsake":
        ends = cls(*os.pipe())
        for end in ends:
            os.set_blocking(end, False)
        return ends

    def put(self, secret: bytes, kind: str, own: bool) -> None:
        with suppress(BlockingIOError):
            os.write(self.writing, f"\n{secret.hex()} {kind} {own:d}".encode())

    def take(self) -> list[tuple[bytes, str, bool]]:
        try:
            lines = os.read(self.reading, _ALL).decode().split("\n")
        except BlockingIOError:
            return []
        whole = (words for line in lines if len(words := line.split()) == 3)
        return [(bytes.fromhex(secret), kind, own == "1") for secret, kind, own in whole]
