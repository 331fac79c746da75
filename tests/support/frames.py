"""Plays the relay's part: frames go straight into a `Recording`."""

import itertools

import orjson

from tapd.record.recorder import Recording
from tapd.store.history import Store
from tapd.store.home import new_session_id, store_root
from tapd.wire.tee import Frame, Kind

JSON = {"content-type": "application/json"}
SSE = {"content-type": "text/event-stream"}


def _head(first_line, headers):
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode()


class Relay:
    """Each frame comes 10 ms after the one before."""

    def __init__(self, **about):
        self.id = new_session_id()
        self.time = 1.8e9
        self.recording = Recording(store_root(), self.id, {"started": self.time, **about})
        self._calls = itertools.count(1)

    def send(self, kind, call, payload=b""):
        self.time += 0.01
        self.recording.receive(Frame(kind, call, self.time, payload))

    def open(self, path="/v1/messages", headers=JSON, method="POST", origin="https://llm.test"):
        call = next(self._calls)
        head = _head(f"{method} {path} HTTP/1.1", headers)
        self.send(Kind.REQUEST, call, origin.encode() + b" " + head)
        return call

    def ask(self, body, call=None, **how):
        call = call or self.open(**how)
        self.send(Kind.REQUEST_DATA, call, body if isinstance(body, bytes) else orjson.dumps(body))
        self.send(Kind.REQUEST_END, call)
        return call

    def answer(self, call, *pieces, status=200, headers=JSON, end=""):
        """`end=None` leaves the call open."""
        self.send(Kind.RESPONSE, call, _head(f"HTTP/1.1 {status} X", headers))
        for piece in pieces:
            data = piece if isinstance(piece, bytes) else orjson.dumps(piece)
            self.send(Kind.RESPONSE_DATA, call, data)
        if end is not None:
            self.send(Kind.END, call, end.encode())

    def close(self):
        """Returns the session, which must have been recorded with nothing to report."""
        assert self.recording.close() == []
        return Store().session(self.id)


def everything_stored(root):
    """All that the store holds: its files as they are, and each segment decompressed."""
    from tapd.store.segment import Segment

    found = [path.read_bytes() for path in root.rglob("*") if path.is_file()]
    for path in root.rglob("*.seg"):
        segment = Segment(path)
        entries = (segment.read(record.offset) for record in segment.scan())
        found += [orjson.dumps(entry.fields) + entry.blob for entry in entries]
    return b"\n".join(found)
