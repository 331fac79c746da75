"""Real text that every machine has: the source and the manual of Python's standard library."""

import base64
import itertools
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

# Tables and generated code compress far better than what an agent reads.
_LEFT_OUT = {"site-packages", "dist-packages", "encodings", "pydoc_data", "test", "tests"}


class Library:
    """Hands out text in a seeded order, and repeats none until it has used it all."""

    def __init__(self, random: Random) -> None:
        self._random = random
        manual = "\n\n".join(text for _, text in sorted(topics.items()))
        paragraphs = [" ".join(part.split()) for part in manual.split("\n\n")]
        sentences = sorted({part for part in paragraphs if part.endswith(".") and len(part) > 60})
        self._paragraphs = itertools.cycle(random.sample(sentences, len(sentences)))
        self._lines = self._source_lines()

    def prose(self, size: int) -> str:
        text = next(self._paragraphs)
        while len(text) < size:
            text += "\n\n" + next(self._paragraphs)
        return text[:size].rpartition(" ")[0].rstrip(".,") + "."

    def code(self, size: int) -> tuple[str, int, str]:
        """A file's name, a line number, and about `size` characters of numbered lines."""
        name, first, line = next(self._lines)
        lines = [f"{first}\t{line}"]
        while (size := size - len(lines[-1])) > 0:
            _, number, line = next(self._lines)
            lines.append(f"{number}\t{line}")
        return name, first, "".join(lines)

    def opaque(self, size: int) -> str:
        """Base64 of noise, like a signature or encrypted reasoning."""
        return base64.b64encode(self._random.randbytes(size * 3 // 4)).decode()

    def identifier(self) -> str:
        return self._random.randbytes(12).hex()

    def screenshot(self, side: int = 256) -> str:
        """A PNG in base64, of about 260 KB. Like a real one, it compresses no further."""
        rows = b"".join(b"\0" + self._random.randbytes(side * 3) for _ in range(side))
        chunks = b"IHDR" + struct.pack("!II5B", side, side, 8, 2, 0, 0, 0)
        png = b"\x89PNG\r\n\x1a\n" + b"".join(
            (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
            for chunk in (chunks, b"IDAT" + zlib.compress(rows, 0), b"IEND")
        )
        return base64.b64encode(png).decode()

    def _source_lines(self) -> Iterator[tuple[str, int, str]]:
        root = Path(os.__file__).parent
        folders = [path.parent for path in root.glob("*/__init__.py")]
        folders = [root, *(folder for folder in folders if folder.name not in _LEFT_OUT)]
        files = sorted(path for folder in folders for path in folder.glob("[a-z]*.py"))
        for path in itertools.cycle(self._random.sample(files, len(files))):
            name = f"/home/dev/cpython/Lib/{path.relative_to(root)}"
            lines = path.read_text("utf-8", "replace").splitlines(keepends=True)
            yield from ((name, number, line) for number, line in enumerate(lines, 1))
