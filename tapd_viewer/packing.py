"""Packs an export's answers so that what turns have in common is held once.

The pack is deflated lines of JSON; the last says on which line each answer is. In a line, an array
is `[LIST, *items]`, `[REFERENCE, line]`, or `[EXTENSION, line, kept, *items]`: the first `kept`
items of the list on that line, and then its own.
"""

import zlib
from collections.abc import Sequence
from itertools import compress, count
from operator import is_not

import orjson

from tapd.formats.encoding import long_text
from tapd.llm.jsontext import Json, dumps

LIST, REFERENCE, EXTENSION = range(3)

_SHARED_TEXT = 160  # characters; shorter repeats are left to deflate
_SHARED_ITEMS = 4
_LEVEL = 4


class Pack:
    """Texts are known again by their value, and the objects in lists by their identity."""

    def __init__(self) -> None:
        self._deflate = zlib.compressobj(_LEVEL)
        self._packed: list[bytes] = []
        self._lines = count()
        self._index: dict[str, int] = {}
        self._texts: dict[str, int] = {}
        self._objects: dict[int, tuple[Json, int]] = {}  # holding one keeps its id taken
        self._lists: dict[int, tuple[Sequence[Json], int]] = {}  # by their first item

    def add(self, key: str, answer: Json) -> None:
        self._index[key] = self._line(self._value(answer))

    def finish(self) -> bytes:
        last = self._deflate.compress(orjson.dumps(self._index))
        return b"".join([*self._packed, last, self._deflate.flush()])

    def _line(self, packed: Json) -> int:
        packed = long_text(packed) if type(packed) is str else packed
        line = dumps(packed, option=orjson.OPT_APPEND_NEWLINE)
        if deflated := self._deflate.compress(line):
            self._packed.append(deflated)
        return next(self._lines)

    def _value(self, value: Json) -> Json:
        kind = type(value)
        if kind is str and len(value) >= _SHARED_TEXT:
            if value not in self._texts:
                self._texts[value] = self._line(value)
            return [REFERENCE, self._texts[value]]
        if kind is dict:
            return {key: self._value(each) for key, each in value.items()}
        if kind is list or kind is tuple:
            if len(value) >= _SHARED_ITEMS and type(value[0]) is dict:
                return [REFERENCE, self._history(value)]
            return [LIST, *map(self._item, value)]
        return value

    def _item(self, item: Json) -> Json:
        if type(item) is not dict:
            return self._value(item)
        if id(item) not in self._objects:
            self._objects[id(item)] = item, self._line(self._value(item))
        return [REFERENCE, self._objects[id(item)][1]]

    def _history(self, items: Sequence[Json]) -> int:
        earlier, line = self._lists.get(id(items[0]), ((), 0))
        common = min(len(items), len(earlier))
        kept = next(compress(count(), map(is_not, items, earlier)), common)
        if not kept == len(items) == len(earlier):
            start = [EXTENSION, line, kept] if kept else [LIST]
            line = self._line([*start, *map(self._item, items[kept:])])
            self._lists[id(items[0])] = items, line
        return line
