"""The recorder process: reads the tee until the relay closes it, then reports what was lost."""

import gc
import os
import signal
import socket
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import orjson

from tapd.errors import TapdError
from tapd.llm.jsontext import JsonObject
from tapd.record.calls import Calls
from tapd.record.scribe import Scribe, describe, whose
from tapd.store.history import Store
from tapd.store.indexing import INTERRUPTED
from tapd.wire.tee import Frame, FrameReader, Kind

_PUBLISH_SECONDS = 0.06
_COMMIT_SECONDS = 0.3  # between commits to the catalog, each of which costs as much as a turn
_GATHER_SECONDS = 0.02  # a stream's events wait this long for company, to spare wake-ups
_MOST_RECALLED = 2000  # turns; going over more would hold up the new ones
_TRICKLE = 2**12
_RETRY_SECONDS = 1.0  # after the catalog was busy


class Recording:
    """The session begins with its first call, so a command that makes none leaves nothing."""

    def __init__(self, root: Path, session_id: str, about: JsonObject) -> None:
        self._session = root, session_id, about
        self._open: tuple[Scribe, Calls] | None = None
        self._losses: Counter[str] = Counter()
        self._not_before = self._next_commit = 0.0
        self.due: float | None = None  # the monotonic time at which to `publish`

    def receive(self, frame: Frame) -> None:
        if self._open is None and frame.kind is Kind.REQUEST:
            try:
                scribe = self._open_scribe()
                self._open, scribe.losses = (scribe, Calls(scribe)), self._losses
            except (OSError, TapdError) as error:
                self._losses[f"could not be stored: {error}"] += 1
        if self._open:
            try:
                self._open[1].receive(frame)
            except Exception as error:  # noqa: BLE001 - a fault of ours must cost one call, not all
                self._losses[f"met a fault in tapd ({type(error).__name__})"] += 1

    def _open_scribe(self) -> Scribe:
        root, session_id, about = self._session
        scribe = Scribe(root, session_id, about)
        if 0 < scribe.writer.turns <= _MOST_RECALLED:  # the recorder before this one died
            with suppress(TapdError), closing(Store(root)) as store:
                scribe.recall(store.session(session_id).turns())
        return scribe

    def plan(self) -> None:
        """Have what was just received published soon."""
        if self._open:
            soon = max(time.monotonic() + _PUBLISH_SECONDS, self._not_before)
            self.due = min(self.due or soon, soon)

    def publish(self) -> None:
        """Let readers see the latest records, and the replies in progress."""
        assert self._open
        scribe, calls = self._open
        began = time.monotonic()
        scribe.add_prices()
        for call in calls.unanswered():
            scribe.show(call)
        if scribe.writer.lagging and began >= self._next_commit:
            self._next_commit = began + (
                _COMMIT_SECONDS if scribe.writer.flush() else _RETRY_SECONDS
            )
        # Hundreds of streams at once are shown less often, rather than recorded late.
        now = time.monotonic()
        self._not_before = now + min(4 * (now - began), _RETRY_SECONDS)
        waiting = scribe.awaits_prices or scribe.writer.lagging
        self.due = max(self._next_commit, now + _PUBLISH_SECONDS) if waiting else None

    def close(self) -> list[str]:
        if self._open is None:
            return describe(self._losses)
        scribe, calls = self._open
        for number in calls.open_numbers():
            self.receive(Frame(Kind.END, number, time.time(), INTERRUPTED.encode()))
        return scribe.close()


def record(tee: socket.socket, recording: Recording) -> list[str]:
    frames = FrameReader()
    while True:
        if recording.due and recording.due <= time.monotonic():
            recording.publish()
        tee.settimeout(recording.due and max(recording.due - time.monotonic(), 0.001))
        try:
            data = tee.recv(2**20)
        except TimeoutError:
            continue
        except ConnectionError:
            data = b""
        if not data:
            return recording.close()
        for frame in frames.receive_data(data):
            recording.receive(frame)
        recording.plan()
        if len(data) < _TRICKLE:
            time.sleep(_GATHER_SECONDS)


def main() -> None:
    # It ends when the relay does, after the last frame, whatever signal ended that.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(20_000)  # parsed history is many objects, and none of them is garbage
    root, session_id = sys.argv[1:]
    tee = socket.socket(fileno=0)
    about = orjson.loads(os.environb.pop(b"TAPD_ABOUT"))
    problems = record(tee, Recording(Path(root), session_id, about | whose()))
    with suppress(OSError):
        os.write(1, orjson.dumps(problems))
    os._exit(0)  # the user is waiting, and all is closed
