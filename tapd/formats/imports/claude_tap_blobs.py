"""claude-tap's SQLite store and compact export, whose records refer to shared blobs."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import BinaryIO

import orjson
from cachetools import LRUCache

from tapd.formats.imports.claude_tap import Records
from tapd.formats.imports.documents import records_at
from tapd.formats.imports.found import Found
from tapd.formats.imports.source import Source, read_object
from tapd.formats.imports.walking import Walker
from tapd.llm.jsontext import Json, JsonObject

_RECORD, _REFERENCE = "__claude_tap_compact_record__", "__claude_tap_blob_ref__"
_KEPT_BYTES = 32 * 2**20


def read_store(source: Source) -> Iterator[Found]:
    path = source.path.resolve()
    # Without a log beside it nobody is writing, and opening it as usual would leave one there.
    is_in_use = path.with_name(f"{path.name}-wal").exists()
    address = f"{path.as_uri()}?{'mode=ro' if is_in_use else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as db:
            db.text_factory = bytes
            listed = "SELECT id, client FROM sessions ORDER BY started_at"
            for session, client in db.execute(listed).fetchall():
                yield from _stored_session(source, db, session.decode(), client.decode())
    except (sqlite3.Error, AttributeError, UnicodeError) as error:
        source.damaged("as a whole", f"it cannot be read as claude-tap's store ({error})")


def _stored_session(
    source: Source, db: sqlite3.Connection, session: str, client: str
) -> Iterator[Found]:
    def load(digest: str) -> bytes | None:
        sql = "SELECT payload_json FROM record_blobs WHERE session_id = ? AND hash = ?"
        return next((text for (text,) in db.execute(sql, (session, digest))), None)

    read = partial(_read, Records(client), _Blobs(load))
    sql = "SELECT record_index, payload_json FROM records WHERE session_id = ? ORDER BY 1"
    try:
        for number, text in db.execute(sql, [session]):
            with source.guard(f"record {number} of session {session}"):
                source.watcher.advance(len(text))
                yield from read(read_object(text), text)
    except sqlite3.Error as error:
        source.damaged(f"session {session}", f"the rest of it cannot be read ({error})")


def read_bundle(source: Source) -> Iterator[Found]:
    with source.open() as file:
        places = _blob_places(file)

        def load(digest: str) -> bytes | None:
            if digest not in places:
                return None
            start, end = places[digest]
            file.seek(start)
            return orjson.dumps(read_object(file.read(end - start))["payload"])

        yield from records_at(source, ("records",), partial(_read, Records(), _Blobs(load)))


def _blob_places(file: BinaryIO) -> dict[str, tuple[int, int]]:
    """The blobs come after the records. Those past any damage are missed where they are needed."""
    places = {}
    walker = Walker(file)
    with suppress(ValueError):
        for digest in walker.members() if walker.enter("blobs") else ():
            size = len(walker.take())
            places[digest] = walker.offset - size, walker.offset
    return places


class _Blobs:
    def __init__(self, load: Callable[[str], bytes | None]) -> None:
        self._load = load
        self._kept: LRUCache[str, bytes] = LRUCache(_KEPT_BYTES, len)

    def filled(self, value: Json) -> Json:
        if type(value) is not dict or _REFERENCE not in value or len(value) > 1:
            return value
        digest = value[_REFERENCE]["hash"]
        if (text := self._kept.get(digest) or self._load(digest)) is None:
            raise ValueError("it refers to a blob that is missing")
        if digest not in self._kept and len(text) <= _KEPT_BYTES:
            self._kept[digest] = text
        return orjson.Fragment(text)


def _read(records: Records, blobs: _Blobs, stored: JsonObject, text: bytes) -> Iterator[Found]:
    if _RECORD not in stored:
        return records.read(stored, text)
    record = stored["record"]
    for side in ("request", "response"):
        body: Json = (record.get(side) or {}).get("body")
        for name, value in body.items() if type(body) is dict else ():
            is_list = type(value) is list
            body[name] = list(map(blobs.filled, value)) if is_list else blobs.filled(value)
    return records.read(record)
