"""What every reader yields: calls, each with the trace that it belongs to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import urlsplit

from tapd.llm.jsontext import Json, JsonObject
from tapd.record.call import Sent
from tapd.store.exchange import Headers

JSON = "application/json"
TRANSCRIPT = "transcript"  # as a transport

_LAST_TIME = 2**32
_SESSION_ID = re.compile(r"[0-9a-z][0-9a-z_-]{0,63}")


class Trace(NamedTuple):
    """What becomes one session. The same trace has the same id however often it is read."""

    id: str
    about: JsonObject

    @classmethod
    def named(cls, name: str, **about: Json) -> "Trace":
        return cls(blake2b(name.encode(), digest_size=6).hexdigest(), about)

    @classmethod
    def exported(cls, session_id: str, **about: Json) -> "Trace":
        """One that tapd wrote keeps its id, if that is fit to be a file's name."""
        is_fit = _SESSION_ID.fullmatch(session_id) and session_id != "last"
        return cls(session_id, about) if is_fit else cls.named(session_id, **about)


@dataclass(slots=True)
class Found:
    """A call, not yet masked. Times are seconds since the epoch."""

    trace: Trace
    key: str  # the same wherever and whenever this call is read, and that of no other call
    sent: Sent
    ended: float
    status: int | None = 200
    headers: Headers = field(default_factory=list)
    content_type: str = JSON
    head_at: float | None = None
    parts: Sequence[tuple[float, bytes]] = ()  # of the response's body, each with its time
    message: JsonObject | None = None  # the response, folded
    error: str = ""
    follows: str = ""  # the key of the call that this one continues, where the source says
    alias: str = ""  # the key that another reader gives the same call
    original: tuple[str, int] | None = None  # its session and turn, where tapd exported it
    stated: JsonObject = field(default_factory=dict)  # fields that need no working out
    gateway_trace: JsonObject | None = None
    attempts: Sequence["Found"] = ()


def turn_key(session_id: str, number: int) -> str:
    return f"tapd:{session_id}:{number}"


def read_time(stamp: str) -> float:
    """An ISO 8601 time. One without a zone is local."""
    try:
        time = datetime.fromisoformat(stamp.strip().upper()).timestamp()
    except (AttributeError, ValueError, OverflowError):
        time = -1
    if not 0 <= time < _LAST_TIME:
        raise ValueError("its time is not one like 2027-01-02T10:00:00Z")
    return time


def read_seconds(ms: Json) -> float:
    """A duration in milliseconds. HAR has -1 for one that is unknown."""
    seconds = max(0.0, float(ms or 0) / 1000)
    if not seconds < _LAST_TIME:
        raise ValueError("its duration is out of range")
    return seconds


def read_status(status: Json) -> int | None:
    """Browsers write 0 where no response came."""
    number = int(status or 0)
    return number if 100 <= number < 1000 else None


def read_headers(pairs: Json) -> Headers:
    return [(str(name), str(value)) for name, value in pairs]


def origin_of(url: str) -> str:
    """Its scheme, host and port: never a password."""
    parts = urlsplit(url)
    scheme = {"ws": "http", "wss": "https"}.get(parts.scheme, parts.scheme)
    return f"{scheme}://{parts.netloc.rpartition('@')[2]}" if parts.netloc else ""
