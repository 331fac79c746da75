"""One call of a workload, as it goes over the wire."""

from collections.abc import Iterable
from typing import NamedTuple

import orjson

from tapd.llm.jsontext import JsonObject
from tapd.wire import sse

FAKE_KEY = "-".join(["bench", "not", "a", "real", "key"])


class Answer(NamedTuple):
    """What the provider sends. Each event goes in a write of its own."""

    events: list[bytes]  # framed for HTTP; bare messages for a WebSocket
    content_type: str = "text/event-stream"
    gap: float = 0.0001  # seconds between events, so that a relay must handle each alone


class Call(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes
    answer: Answer
    websocket: bool = False


def pieces(text: str, size: int = 14) -> list[str]:
    """Split `text` into deltas of about three tokens."""
    return [text[start : start + size] for start in range(0, len(text), size)]


def as_sse(events: Iterable[JsonObject]) -> list[bytes]:
    """An event that has a `type` is named after it."""
    return [sse.encode(event.get("type", ""), orjson.dumps(event)) for event in events]
