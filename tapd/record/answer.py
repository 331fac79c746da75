"""A response as it comes in: folded on the way, and masked when it ends."""

from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from tapd.llm.dialect import MALFORMED, Delta, Dialect
from tapd.llm.jsontext import JsonObject, limit_passed
from tapd.llm.model import Reply
from tapd.llm.streams import EventReader, StreamEvent, event_reader
from tapd.record.masking import Masker
from tapd.record.masking.replies import (
    Fragment,
    guess_texts,
    mask_document,
    mask_stream,
    without_token_lists,
)
from tapd.store.exchange import Headers, header, read_events, read_message, read_reply
from tapd.store.live import LiveBlock

MAX_RESPONSE = 128 * 2**20
MAX_EVENTS = 500_000

_BATCH_PIECES, _BATCH_BYTES = 1024, 2**14  # past these, reading does not wait
_SLICE = 2**18
_SNIFFED = 32  # bytes that tell a stream from a document
_SHOWN_LIVE = ("text", "thinking", "tool_input")


class Masked(NamedTuple):
    body: bytes
    message: JsonObject | None
    reply: Reply | None


class Answer:
    def __init__(self, dialect: Dialect | None, began: float) -> None:
        self._dialect, self._began = dialect, began
        self._fold = dialect.fold() if dialect else None
        self._reader: EventReader | None = None
        self._sniffed = False
        self._unread: list[bytes] = []  # all of a body that is not a stream
        self._arrivals: list[tuple[int, float]] = []  # how much had come by when
        self._read_size = 0  # of the events so far
        self._events: list[StreamEvent] = []
        self._times: list[int] = []
        self._blocks: defaultdict[str, list[tuple[int, Delta]]] = defaultdict(list)
        self._full = False
        self.size = 0
        self.status: int | None = None
        self.headers: Headers = []
        self.content_type = ""
        self.head_ms: int | None = None
        self._first_token: int | None = None  # the index of its event
        self.first_byte_ms: int | None = None
        self.lacks: list[str] = []

    def begin(self, status: int, headers: Headers, time: float, content_type: str = "") -> None:
        self.status, self.headers, self.head_ms = status, headers, self.elapsed_ms(time)
        self.content_type = content_type or header(headers, "content-type")

    def receive(self, data: bytes, time: float) -> None:
        """Take in more of the body, less its content coding. It is read when it is asked about."""
        if len(data) > _SLICE:  # so that no limit is overshot by much
            for at in range(0, len(data), _SLICE):
                self.receive(data[at : at + _SLICE], time)
            return
        if self.size + len(data) > MAX_RESPONSE:
            self._give_up(f"it is longer than {MAX_RESPONSE >> 20} MB")
        if data and not self._full:
            if not self.size:
                self.first_byte_ms = self.elapsed_ms(time)
            self.size += len(data)
            self._unread.append(data)
            self._arrivals.append((self.size, time))
            if len(self._arrivals) >= _BATCH_PIECES or len(data) >= _BATCH_BYTES:
                self._read_on()

    def emptied(self, reason: str) -> "Answer":
        """The same without its body, for when that cannot be stored."""
        empty = Answer(None, self._began)
        empty.status, empty.headers, empty.head_ms = self.status, self.headers, self.head_ms
        empty.lacks.append(f"the response's body: {reason}")
        return empty

    def elapsed_ms(self, time: float) -> int:
        return max(0, round((time - self._began) * 1000))

    @property
    def streamed(self) -> bool:
        return bool(self._events)

    @property
    def is_silent(self) -> bool:
        """Whether a model has sent nothing, or nothing but keep-alives."""
        spoken = (event.data and event.name != "ping" for event in self._events)
        return bool(self._dialect) and not any(spoken) and not any(map(bytes.strip, self._unread))

    @property
    def finished(self) -> bool:
        """Whether a stream has said that it is over."""
        self._read_on()
        return bool(self._fold and self._fold.finished)

    @property
    def first_token_ms(self) -> int | None:
        return None if self._first_token is None else self._times[self._first_token]

    @property
    def event_gaps(self) -> list[int]:
        return [later - earlier for earlier, later in pairwise([0, *self._times])]

    def live_blocks(self, masker: Masker) -> list[LiveBlock]:
        self._read_on()
        return [
            LiveBlock(first.kind, masker.settled(_text(deltas)), masker.text(first.name))
            for deltas in self._blocks.values()
            if (first := deltas[0][1]).kind in _SHOWN_LIVE
        ]

    def end(self, masker: Masker, *, cut: bool, signs_in: bool = False) -> Masked:
        """The body for the disk. `cut` says that it may stop in the middle of a secret."""
        self._read_on(ended=True)
        sent = b"".join([*(event.raw for event in self._events), *self._unread])
        body = self._masked(masker, sent, cut=cut or self._full)
        if signs_in and "eventstream" not in self.content_type:
            body = masker.sign_in(body)
        message = None
        if self._fold and self._events and body == sent:
            with suppress(*MALFORMED):
                message = self._fold.message()
        else:
            events = list(read_events(self.content_type, body)) if self._events else []
            message = read_message(self._dialect, body, events)
        if message is None and self._dialect and (limit := limit_passed(body)):
            self.lacks.append(f"a reading of the response, which is kept raw: {limit}")
        return Masked(body, message, read_reply(self._dialect, message))

    def _read_on(self, *, ended: bool = False) -> None:
        if not self._sniffed and (ended or self.size >= _SNIFFED):
            self._sniffed = True
            start = b"".join(self._unread)
            # Only a model's reply is a streamed array; to anyone else an array is a document.
            if self._dialect or not start.lstrip().startswith(b"["):
                self._reader = event_reader(self.content_type, start)
        if self._reader and self._unread:
            data, self._unread = b"".join(self._unread), []
            try:
                self._take(self._reader.receive_data(data))
            except ValueError as error:
                self._give_up(str(error))
            if len(self._events) > MAX_EVENTS:
                self._give_up(f"it has more than {MAX_EVENTS:,} events")
        if self._reader and ended:
            self._take(self._reader.receive_eof())
        if self._sniffed:
            del self._arrivals[:-1]

    def _give_up(self, reason: str) -> None:
        if not self._full:
            self._full = True
            self.lacks.append(f"the rest of the response: {reason}")

    def _take(self, events: list[StreamEvent]) -> None:
        arrivals = iter(self._arrivals)
        arrived = ms = 0
        for index, event in enumerate(events, len(self._events)):
            self._read_size += len(event.raw)
            while arrived < self._read_size:
                arrived, time = next(arrivals)
                ms = self.elapsed_ms(time)
            self._times.append(ms)
            if self._fold and event.value is not None:
                try:
                    deltas = self._fold.feed(event.value)
                except MALFORMED:
                    continue
                for delta in deltas:
                    self._blocks[delta.block].append((index, delta))
                    if self._first_token is None and (delta.text or delta.name):
                        self._first_token = index
        self._events += events

    def _masked(self, masker: Masker, sent: bytes, *, cut: bool) -> bytes:
        if not self._events:
            masked = mask_document(masker, sent, cut=cut)
            return sent if masked == sent else without_token_lists(masked)
        texts = [
            [Fragment(index, delta.path, delta.text) for index, delta in deltas]
            for deltas in self._blocks.values()
            if deltas[0][1].kind != "signature"
        ]
        return mask_stream(
            masker,
            self._events,
            texts or guess_texts(self._events),
            binary="eventstream" in self.content_type,
            unfinished=not self.finished if texts else cut,
        )


def _text(deltas: list[tuple[int, Delta]]) -> str:
    return "".join(delta.text for _, delta in deltas)
