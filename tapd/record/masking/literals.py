"""Double-quoted strings inside any text: where they are, and what they say.

A JSON string holds no raw line break, so an odd number of quotes since the start of the line
means "inside a string". That is exact for JSON, JSON Lines and SSE, whole or cut short, and a fair
guess for source code.
"""

import re
from collections.abc import Iterable, Iterator

import orjson

_ESCAPE = re.compile(
    rb'\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|["\\/bfnrt])'
)
_SHORT_ESCAPES: dict[bytes, bytes] = {
    b"\\%c" % letter: orjson.loads(b'"\\%c"' % letter).encode() for letter in b'"\\/bfnrt'
}


class Literals:
    """Says which string is around each of a rising series of offsets, in linear time overall."""

    def __init__(self, text: bytes) -> None:
        self._text = _without_escaped_quotes(text)
        self._counted = 0
        self._inside = False
        self._last: tuple[int, int] | None = None
        self._last_end = -1

    def around(self, at: int) -> tuple[int, int] | None:
        """The bounds of the string's content. One that is still open runs to the end."""
        if at <= self._last_end:
            return self._last
        text = self._text
        line = text.rfind(b"\n", self._counted, at)
        if line >= 0:
            self._counted, self._inside = line, False
        self._inside ^= text.count(b'"', self._counted, at) & 1 == 1
        self._counted = at
        if not self._inside:
            return None
        end = text.find(b'"', at)
        if end < 0:
            end = len(text)
        line = text.find(b"\n", at, end)
        self._last = (text.rfind(b'"', 0, at) + 1, end) if line < 0 else None
        self._last_end = end if line < 0 else line
        return self._last


def _without_escaped_quotes(text: bytes) -> bytes:
    if b"\\" not in text:
        return text
    if b'\\\\"' in text:
        text = text.replace(b"\\\\", b"__")
    return text.replace(b'\\"', b"__")


def unescape(content: bytes) -> bytes:
    """Undo one level of JSON escapes. Any other backslash stays."""
    if b"\\" not in content:
        return content
    try:
        decoded: str = orjson.loads(b'"%b"' % content)
    except orjson.JSONDecodeError:
        return _ESCAPE.sub(lambda escape: _character(escape[0]), content)
    return decoded.encode()


def escaped_offsets(content: bytes, offsets: Iterable[int]) -> Iterator[int]:
    """Where rising `offsets` into `unescape(content)` lie in `content`."""
    escapes = _ESCAPE.finditer(content)
    escape = next(escapes, None)
    shift = 0
    for offset in offsets:
        while escape and escape.start() < offset + shift:
            shift += len(escape[0]) - len(_character(escape[0]))
            escape = next(escapes, None)
        yield offset + shift


def _character(escape: bytes) -> bytes:
    if short := _SHORT_ESCAPES.get(escape):
        return short
    units = bytes.fromhex(escape.replace(b"\\u", b"").decode())
    return units.decode("utf-16-be", "replace").encode()
