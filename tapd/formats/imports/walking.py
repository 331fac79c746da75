"""Walks through a JSON document of any size, and gives the values that are asked for as bytes."""

import io
import re
from collections.abc import Iterator
from json import JSONDecodeError, JSONDecoder
from typing import BinaryIO

from tapd.formats.imports.source import MAX_RECORD

_STEP = 2**20
_LONGEST_WORD = 16  # an error further than this from the end of the text is not for lack of text
_SPACE = re.compile(r"[ \t\r\n]*")
_scan = JSONDecoder(strict=False).raw_decode


class Walker:
    """Raises ValueError, which names the byte, where the document breaks."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._start = file.tell()  # of `_text` in the file
        self._text = ""  # Latin-1, so that its offsets are those of the bytes
        self._at = 0
        self._ahead = _STEP
        self._ended = False

    @property
    def offset(self) -> int:
        return self._start + self._at

    def members(self) -> Iterator[str]:
        """The names in the object that is next. Take or skip each value before going on."""
        for _ in self._elements("{", "}"):
            name = self.take()[1:-1].decode(errors="replace")
            self._expect(":")
            yield name

    def items(self) -> Iterator[bytes]:
        """Those of the array that is next."""
        return (self.take() for _ in self._elements("[", "]"))

    def enter(self, *path: str) -> bool:
        """Go to the value at `path`, if there is one."""
        for wanted in path:
            for name in self.members():
                if name == wanted:
                    break
                self.skip()
            else:
                return False
        return True

    def skip(self) -> None:
        """Pass over a value; over an array, without holding all of it."""
        for _ in self.items() if self.peek() == "[" else [self.take()]:
            pass

    def take(self) -> bytes:
        self.peek()
        while (end := self._end_of_value()) is None:
            if len(self._text) - self._at > MAX_RECORD:
                raise self._broken(f"has a value longer than {MAX_RECORD >> 20} MB")
            self._ahead *= 2
        value, self._at = self._text[self._at : end], end
        return value.encode("latin-1")

    def peek(self) -> str:
        """The next character that is not spacing; empty at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or self._ended:
                return self._text[self._at : self._at + 1]
            self._fill()

    def _end_of_value(self) -> int | None:
        """None if the text at hand may end before the value does."""
        self._fill()
        try:
            end = _scan(self._text, self._at)[1]
        except JSONDecodeError as error:
            is_short = error.pos > len(self._text) - _LONGEST_WORD or "Unterminated" in error.msg
            if is_short and not self._ended:
                return None
            self._at = error.pos
            raise self._broken("stops short" if is_short else "is not valid JSON") from None
        except RecursionError:
            raise self._broken("is nested too deep") from None
        return end if self._ended or end < len(self._text) - _LONGEST_WORD else None

    def _fill(self) -> None:
        if len(self._text) - self._at < self._ahead and not self._ended:
            self._file.seek(self.offset)
            data = self._file.read(4 * self._ahead)
            self._start, self._at, self._text = self.offset, 0, data.decode("latin-1")
            self._ended = len(data) < 4 * self._ahead

    def _elements(self, opener: str, closer: str) -> Iterator[None]:
        self._expect(opener)
        if self.peek() != closer:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._expect(closer)

    def _expect(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise self._broken("is not valid JSON" if found else "stops short")
        self._at += 1

    def _broken(self, how: str) -> ValueError:
        return ValueError(f"it {how} at byte {self.offset:,}, so what follows cannot be read")


def bytes_at(document: bytes, *path: str) -> bytes:
    """The value at `path`, exactly as `document` has it."""
    walker = Walker(io.BytesIO(document))
    return walker.take() if walker.enter(*path) else b""
