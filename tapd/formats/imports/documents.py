"""The records of a file that is one JSON document, and the bodies inside a record."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import getitem
from typing import TypeVar

from tapd.formats.imports.source import Source, read_object
from tapd.formats.imports.walking import Walker, bytes_at
from tapd.llm.jsontext import Json, JsonObject, dumps

_T = TypeVar("_T")


def records_at(
    source: Source, path: tuple[str, ...], read: Callable[[JsonObject, bytes], Iterator[_T]]
) -> Iterator[_T]:
    """What `read` makes of each item of the array at `path`."""
    with source.open() as file, source.guard("as a whole"):
        walker = Walker(file)
        if not walker.enter(*path):
            raise KeyError(path[-1])
        for number, text in enumerate(walker.items(), 1):
            source.watcher.advance(len(text))
            with source.guard(f"record {number}"):
                yield from read(read_object(text), text)


def body_bytes(body: Json) -> bytes:
    """A body that a record holds as JSON, as text, or not at all."""
    return b"" if body is None else body.encode() if isinstance(body, str) else dumps(body)


def exact_body(record: JsonObject, text: bytes, *path: str) -> bytes:
    """The body at `path`, with the spacing, escapes and digits that it has in `text`."""
    body = reduce(getitem, path[:-1], record).get(path[-1])
    data = body_bytes(body)
    if not isinstance(body, dict | list):
        return data
    name = b'"%b":' % path[-1].encode()
    if text.startswith(data, text.find(name + data[:64]) + len(name)):
        return data
    exact = bytes_at(text, *path)
    return data if b"\n" in exact else exact  # the indents of a document were never sent
