"""What the gateway tells the recorder: each exchange, less the providers' keys, and a trace."""

import re
from collections.abc import Iterable
from time import perf_counter

import orjson

from tapd.llm.jsontext import JsonObject
from tapd.net.tee import Tee
from tapd.wire.tee import Kind

REMOVED_KEY = b"[provider key]"

_MAX_COPIED = 2**16  # the spare pages of a longer one are never touched
# What people give a local server for a key. A reply may well hold the same word.
_PLACEHOLDER = re.compile(r"(?i)^.{0,7}$|lm.?studio|no.?key|not.?needed|^(placeholder|anything)$")


class Keys:
    """The providers' keys, which an upstream may echo and a prompt may hold."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.texts = [key for key in set(keys) if not _PLACEHOLDER.search(key)]
        self._keys = [key.encode() for key in self.texts]

    def removed_from(self, data: bytes) -> bytes:
        for key in self._keys:
            if key in data:
                data = data.replace(key, REMOVED_KEY)
        return data


class Tape:
    """One exchange on its way to the recorder."""

    __slots__ = ("_tee", "number")

    def __init__(
        self, tee: Tee, origin: str, head: bytes, body: bytes, upstream_of: "Tape | None" = None
    ) -> None:
        self._tee = tee
        self.number = tee.begin(origin, head)
        if upstream_of:
            self.note({"upstream_of": upstream_of.number})
        tee.send(Kind.REQUEST_DATA, self.number, _trimmed(body))
        tee.send(Kind.REQUEST_END, self.number)

    def head(self, head: bytes) -> None:
        self._tee.send(Kind.RESPONSE, self.number, head)

    def data(self, data: bytes) -> None:
        self._tee.send(Kind.RESPONSE_DATA, self.number, _trimmed(data))

    def note(self, note: JsonObject) -> None:
        self._tee.send(Kind.NOTE, self.number, _trimmed(orjson.dumps(note)))

    def end(self, problem: str = "") -> None:
        self._tee.send(Kind.END, self.number, problem.encode(errors="replace"))


def _trimmed(data: bytes) -> bytes:
    """A copy for the tee's backlog: orjson leaves 4 KB, or ten times its output, allocated."""
    return bytes(memoryview(data)) if len(data) < _MAX_COPIED else data


class Trace:
    """What was decided about one call, and how long each stage took."""

    def __init__(self) -> None:
        self.cache_hit = False
        self.rules: list[str] = []
        self.features: JsonObject = {}
        self.retries = 0
        self.validation: str | None = None
        self.dropped: list[str] = []
        self.route: JsonObject = {}
        self._marks = [("receive", perf_counter())]

    def enter(self, stage: str) -> None:
        """Each stage lasts until the next is entered."""
        self._marks.append((stage, perf_counter()))

    def as_note(self) -> JsonObject:
        zero = self._marks[0][1]
        starts = [int((at - zero) * 1e6) for _, at in self._marks]
        ends = [*starts[1:], int((perf_counter() - zero) * 1e6)]
        return {
            "cache_hit": self.cache_hit,
            "rules": self.rules,
            "features": self.features,
            "retries": self.retries,
            "validation": self.validation,
            "dropped": self.dropped,
            "route": self.route,
            "stages": [
                {"name": name, "start_ms": start / 1000, "ms": (end - start) / 1000}
                for (name, _), start, end in zip(self._marks, starts, ends, strict=True)
            ],
        }
