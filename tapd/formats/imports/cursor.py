"""Cursor's transcripts: a row for each message, with no ids, no times and no usage."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from zlib import crc32

from tapd.formats.imports.claude_tap import cursor_key
from tapd.formats.imports.found import Found, Trace
from tapd.formats.imports.source import Source
from tapd.formats.imports.transcripts import CURSOR, SUBAGENTS, Dialogue, subagent_files
from tapd.llm.dialect import MALFORMED
from tapd.llm.jsontext import JsonObject, dumps, loads

FOLDER = "agent-transcripts"


def read(source: Source) -> Iterator[Found]:
    for path in [source.path, *subagent_files(source.path)]:
        yield from read_file(Source(path, source.watcher))


def read_file(source: Source, model: str = "") -> Iterator[Found]:
    """Every call has the time at which the file was last written."""
    return source.rows(_Transcript(source.path.absolute(), model).read)


class _Transcript:
    def __init__(self, path: Path, model: str) -> None:
        self._id = path.stem
        session = path.parents[1].name if path.parent.name == SUBAGENTS else self._id
        project = next((each.parent for each in path.parents if each.name == FOLDER), None)
        self._trace = Trace.named(
            f"cursor:{session}", client="cursor", project=project.name if project else ""
        )
        self._headers = [("x-session-id", self._id)]
        self._headers += [("x-parent-session-id", session)] * (session != self._id)
        self._model = model or (_stored_model(project.parent.parent, session) if project else "")
        self._time = path.stat().st_mtime
        self._dialogue = Dialogue(CURSOR, "/v1/messages", "messages")
        self._checksum = self._turn = self._step = 0

    def read(self, row: JsonObject, _: bytes) -> Iterator[Found]:
        role = row.get("role")
        if role not in ("user", "assistant"):
            return
        content = row["message"]["content"]
        blocks = (
            [{"type": "text", "text": content}] if type(content) is str else [*map(dict, content)]
        )
        # The file is written anew when the user goes back, so a place alone is no identity.
        self._checksum = crc32(dumps(blocks), self._checksum)
        if role == "user":
            self._turn, self._step = self._turn + 1, 0
        else:
            self._step += 1
            yield self._call(blocks)
        self._dialogue.add({"role": role, "content": blocks})

    def _call(self, blocks: list[JsonObject]) -> Found:
        place = f"{self._turn}_{self._step}"
        calls = [block for block in blocks if block.get("type") == "tool_use"]
        for index, block in enumerate(calls):
            block.setdefault("id", f"cursor_{place}_{index}")
        message: JsonObject = {"type": "message", "role": "assistant", "model": self._model}
        message |= {"content": blocks, "stop_reason": "tool_use" if calls else "end_turn"}
        key = f"cursor:{self._id}:{place}:{self._checksum}"
        found = self._dialogue.call(self._trace, key, (self._time,) * 2, self._headers, message)
        found.alias = cursor_key(self._id, self._turn, self._step)
        return found


def _stored_model(home: Path, session: str) -> str:
    """The one that the chat used last, as Cursor's command line notes it: JSON, in hex."""
    for store in (folder / session / "store.db" for folder in home.glob("chats/*")):
        address = f"{store.as_uri()}?mode=ro"
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(address, timeout=0.1, uri=True)) as db,
        ):
            for (value,) in db.execute("SELECT value FROM meta"):
                with suppress(*MALFORMED):
                    return str(loads(bytes.fromhex(value))["lastUsedModel"])
    return ""
