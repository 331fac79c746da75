"""Copies what a segment says into the catalog, and takes it out again."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import blake2b

from tapd.llm.dialect import MALFORMED
from tapd.llm.jsontext import JsonObject
from tapd.store.catalog import Catalog
from tapd.store.exchange import Exchange, Shelf
from tapd.store.rows import TOKEN_COUNTS
from tapd.store.segment import PREAMBLE, Damaged, Kind, Segment
from tapd.store.words import REPLY_PART, REQUEST_PART, document, new_passages

INTERRUPTED = "the recording ended while this call was in flight"


def hash_of(call_key: str) -> int:
    return int.from_bytes(blake2b(call_key.encode(), digest_size=8).digest(), signed=True)


def catch_up(
    catalog: Catalog,
    session_id: str,
    segment: Segment,
    *,
    ended: bool,
    documents: Mapping[int, str] = {},
) -> None:
    """Index the records that the catalog lacks. Once a session has `ended`, nothing is pending.

    `documents` saves decoding the records, by offset, whose text the caller has at hand.
    """
    cut = "SELECT 1 FROM sessions WHERE id = ? AND indexed > ?"
    if ended and catalog.db.execute(cut, (session_id, segment.size)).fetchall():
        forget(catalog, [session_id])
    with catalog.writing() as db:
        indexer = _Indexer(db, session_id, Shelf(segment), documents)
        indexer.read_on()
        if ended:
            indexer.end()


class _Indexer:
    def __init__(
        self, db: sqlite3.Connection, session_id: str, shelf: Shelf, documents: Mapping[int, str]
    ) -> None:
        self._db = db
        self._shelf = shelf
        self._documents = documents
        self._words: list[tuple[int, str]] = []
        made = shelf.segment.path.stat().st_mtime  # until a record says better
        db.execute(
            "INSERT OR IGNORE INTO sessions VALUES (NULL, ?, ?, 0, '', '', '', '', ?)",
            (session_id, made, min(len(PREAMBLE), shelf.segment.size)),
        )
        self._key, self._indexed, self._updated = db.execute(
            "SELECT key, indexed, updated FROM sessions WHERE id = ?", [session_id]
        ).fetchone()

    def read_on(self) -> None:
        readers = {
            Kind.SESSION: self._begin,
            Kind.REQUEST: self._ask,
            Kind.RESPONSE: self._answer,
            Kind.COST: self._price,
        }
        for record in self._shelf.segment.scan(self._indexed):
            with suppress(Damaged):
                if record.kind in readers:
                    fields = self._shelf.segment.read(record.offset).fields
                    readers[Kind(record.kind)](record.offset, fields)
            self._indexed = record.end
            if len(self._words) >= 256:
                self._write_words()
        self._write_words()
        self._set(indexed=self._indexed, updated=self._updated)

    def end(self) -> None:
        self._set(indexed=self._shelf.segment.size)
        self._db.execute(
            "UPDATE turns SET state = 'aborted', error = ? WHERE session = ? AND state = 'pending'",
            (INTERRUPTED, self._key),
        )

    def _begin(self, offset: int, about: JsonObject) -> None:
        self._updated = max(self._updated, about["started"])
        names = ("client", "mode", "project")
        self._set(started=about["started"], **{name: about.get(name) or "" for name in names})

    def _ask(self, offset: int, asked: JsonObject) -> None:
        if "turn" not in asked:
            return
        self._updated = max(self._updated, asked["time"])
        named = ("thread", "kind", "parent", "retry_of", "spawned_by", "protocol")
        row = {name: asked.get(name) for name in named} | {
            "session": self._key,
            "number": asked["turn"],
            "started": asked["time"],
            "prompt": asked.get("prompt", ""),
            "model": asked.get("model", ""),
            "state": "pending",
            "request_at": offset,
            "changed_at": offset,
            **dict.fromkeys(("subscription", "cache_hit", "retries"), 0),
            **dict.fromkeys(("summary", "tools"), ""),
        }
        marks = ", ".join("?" * len(row))
        added = self._db.execute(
            f"INSERT OR IGNORE INTO turns ({', '.join(row)}) VALUES ({marks})", [*row.values()]
        )
        if row["prompt"] and row["kind"] == "main":
            first = "UPDATE sessions SET prompt = ? WHERE key = ? AND prompt = ''"
            self._db.execute(first, (row["prompt"], self._key))
        if added.rowcount and added.lastrowid:
            self._words.append((2 * added.lastrowid + REQUEST_PART, self._document(offset, None)))

    def _answer(self, offset: int, answered: JsonObject) -> None:
        asked = self._db.execute(
            "SELECT key, started, model FROM turns WHERE session = ? AND number = ?",
            (self._key, answered.get("turn")),
        ).fetchone()
        if not asked:
            return
        key, started, model = asked
        self._updated = max(self._updated, started + answered["duration_ms"] / 1000)
        named = ("state", "status", "ttft_ms", "duration_ms", "cost_usd", "stop", "action")
        row = {name: answered.get(name) for name in named} | {
            **dict(
                zip(TOKEN_COUNTS, answered.get("usage") or [None] * len(TOKEN_COUNTS), strict=False)
            ),
            "error": answered.get("error", "")[:300] or None,
            "model": answered.get("model", model),
            "subscription": answered.get("subscription", False),
            "cache_hit": bool(answered.get("trace", {}).get("cache_hit")),
            "retries": len(answered.get("attempts", ())[1:]),
            "summary": answered.get("summary", ""),
            "tools": answered.get("tools", ""),
            "response_at": offset,
            "changed_at": offset,
        }
        self._update("turns", key, row)
        self._db.executemany(
            "INSERT OR IGNORE INTO known_calls VALUES (?, ?)",
            [(hash_of(call_key), key) for call_key in answered.get("keys", ())],
        )
        self._words.append((2 * key + REPLY_PART, self._document(answered["request"], offset)))

    def _price(self, offset: int, priced: JsonObject) -> None:
        self._db.execute(
            "UPDATE turns SET cost_usd = ?, changed_at = ? WHERE session = ? AND number = ?",
            (priced["cost_usd"], offset, self._key, priced["turn"]),
        )

    def _document(self, request_at: int, response_at: int | None) -> str:
        known = self._documents.get(response_at or request_at)
        if known is not None:
            return known
        exchange = Exchange(self._shelf, request_at, response_at)
        with suppress(Damaged, *MALFORMED):
            if response_at:
                return document(exchange.reply_blocks)
            found = new_passages(exchange.new_content(), exchange.is_repeat)
            return document(passage.block for passage in found)
        return ""

    def _write_words(self) -> None:
        # Together and in order: FTS5 starts a new segment at each step back, and at each savepoint.
        filled = sorted(pair for pair in self._words if pair[1])
        self._db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", filled)
        self._words.clear()

    def _set(self, **columns: object) -> None:
        self._update("sessions", self._key, columns)

    def _update(self, table: str, key: int, columns: Mapping[str, object]) -> None:
        settings = ", ".join(f"{name} = ?" for name in columns)
        self._db.execute(f"UPDATE {table} SET {settings} WHERE key = ?", [*columns.values(), key])


def compact(catalog: Catalog) -> None:
    """Merge the word index's many small parts, with a bounded amount of work."""
    with catalog.writing() as db:
        db.execute("INSERT INTO words (words, rank) VALUES ('merge', -200)")


def forget(catalog: Catalog, session_ids: Sequence[str]) -> None:
    """Take sessions out of the catalog, down to their words."""
    db = catalog.db
    keys = [
        str(key)
        for session_id in session_ids
        for (key,) in db.execute("SELECT key FROM sessions WHERE id = ?", [session_id])
    ]
    if not keys:
        return
    theirs = f"session IN ({', '.join(keys)})"
    # An index without content deletes a document only when told its words, which only it knows.
    # They are gathered before the write lock is taken, since that reads all of it.
    db.executescript(f"""
        CREATE VIRTUAL TABLE IF NOT EXISTS temp.each_word USING fts5vocab (main, words, instance);
        DROP TABLE IF EXISTS temp.gone;
        CREATE TEMP TABLE gone AS SELECT doc, group_concat(term, ' ') AS text FROM each_word
            WHERE doc / 2 IN (SELECT key FROM turns WHERE {theirs}) GROUP BY doc;
    """)
    with catalog.writing() as db:
        db.execute("""INSERT INTO words (words, rowid, text) SELECT 'delete', doc, text FROM gone
                      WHERE doc / 2 IN (SELECT key FROM turns) ORDER BY doc""")
        db.execute("PRAGMA secure_delete = ON")
        db.execute("INSERT INTO words (words) VALUES ('optimize')")
        db.execute(f"DELETE FROM known_calls WHERE turn IN (SELECT key FROM turns WHERE {theirs})")
        for table in ("turns", "spend"):
            db.execute(f"DELETE FROM {table} WHERE {theirs}")
        db.execute(f"DELETE FROM sessions WHERE key IN ({', '.join(keys)})")
    db.executescript("DROP TABLE temp.gone; PRAGMA wal_checkpoint(TRUNCATE);")
