"""Writes the calls that readers find into the store, each once."""

from collections import Counter, deque
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from tapd.errors import TapdError
from tapd.formats.imports.found import Found
from tapd.formats.imports.known import Known
from tapd.llm.dialect import MALFORMED
from tapd.llm.jsontext import JsonObject, dumps, loads
from tapd.record.masking import Masker
from tapd.record.scribe import Call, Scribe, whose
from tapd.record.sorting import is_vendor, route_of
from tapd.store.body import Body
from tapd.store.history import Store

_OPEN_SESSIONS = 4
_LARGEST_WARM_UP = 2**19  # it has no history
_FLUSH_EVERY = 256  # calls


class Importer:
    """Call `close`, which raises TapdError if anything could not be stored."""

    def __init__(self, root: Path) -> None:
        self._store = Store(root)
        self._known = Known(self._store)
        self._scribes: dict[str, Scribe] = {}
        self._unflushed: set[str] = set()  # keys
        self._places: dict[str, tuple[str, int]] = {}  # of the latest calls, by key
        self.added: Counter[str] = Counter()  # turns, by session
        self.repeated = 0
        self.notes: list[str] = []

    def take(self, calls: Iterable[Found], source: str) -> None:
        """Store those of one source's `calls` that are new."""
        written: set[str] = set()
        warm_ups: deque[Found] = deque(maxlen=_OPEN_SESSIONS)
        for found in filter(_is_model_call, calls):
            if _is_warm_up(found):
                warm_ups.append(found)  # no turn, so no key: it is stored only for a new one
                continue
            if found.key in self._unflushed:
                self.repeated += 1
            elif row := self._known.find(found, written):
                self.repeated += 1
                self._remember(found.key, row.session, row.number)
            else:
                written.add(found.trace.id)
                scribe = self._scribe(found, source)
                for each in (*warm_ups, found):
                    self._add(scribe, each)
            warm_ups.clear()
        self._flush()

    def close(self) -> None:
        with closing(self._store):
            while self._scribes:
                self._close_oldest()

    def _add(self, scribe: Scribe, found: Found) -> None:
        session, number = self._places.get(found.follows, ("", None))
        found.sent = found.sent._replace(continues=number if session == found.trace.id else None)
        if found.original != (found.trace.id, scribe.writer.turns + 1):
            found.sent = found.sent._replace(place=None)  # its numbers mean other turns here
        call = _begin(scribe, found)
        attempts = []
        for attempt in found.attempts:
            attempts.append(_begin(scribe, attempt, upstream=True))
            scribe.finish(attempts[-1], attempt.ended, attempt.error)
        scribe.finish(
            call,
            found.ended,
            found.error,
            trace=found.gateway_trace and loads(scribe.masker.body(dumps(found.gateway_trace))),
            attempts=attempts,
            keys=[found.key],
            stated={"ttft_ms": None} | found.stated,  # only a recorder sees the first token come
        )
        for loss in scribe.losses:
            raise TapdError(f"a call {loss}; import again when there is room, and it goes on")
        if call.number:
            self.added[found.trace.id] += 1
            self._remember(found.key, found.trace.id, call.number)
            self._unflushed.add(found.key)
            if len(self._unflushed) % _FLUSH_EVERY == 0:
                self._flush()

    def _remember(self, key: str, session: str, number: int) -> None:
        self._places[key] = session, number
        if len(self._places) > 8 * _FLUSH_EVERY:
            self._places = dict(list(self._places.items())[4 * _FLUSH_EVERY :])

    def _flush(self) -> None:
        for scribe in self._scribes.values():
            scribe.add_prices()
        flushed = [each.writer.flush() for each in self._scribes.values() if each.writer.lagging]
        if all(flushed):
            self._unflushed.clear()

    def _scribe(self, found: Found, source: str) -> Scribe:
        name = found.trace.id
        if name in self._scribes:
            self._scribes[name] = self._scribes.pop(name)
            return self._scribes[name]
        if len(self._scribes) >= _OPEN_SESSIONS:
            self._close_oldest()
        earlier = self._store.sessions(only=name)
        if earlier and earlier[0].running:
            raise TapdError(f"session {name} is being written: import again when that has ended")
        about: JsonObject = {"mode": "import", "started": found.sent.time, "source": source}
        about |= {"lacks": list(found.sent.lacks)} | whose() | found.trace.about
        scribe = self._scribes[name] = Scribe(self._store.root, name, about)
        if earlier:
            scribe.recall(self._store.session(name).turns())
        return scribe

    def _close_oldest(self) -> None:
        scribe = self._scribes.pop(next(iter(self._scribes)))
        self.notes += [note for note in scribe.close() if note not in self.notes]


def _is_model_call(found: Found) -> bool:
    sent = found.sent
    route = route_of(sent.method, sent.path)
    if route.is_aside or route.dialect or isinstance(sent.body, Body):
        return not route.is_aside
    return not is_vendor(sent.origin) or b'"model"' in sent.body


def _is_warm_up(found: Found) -> bool:
    body, dialect = found.sent.body, route_of(found.sent.method, found.sent.path).dialect
    with suppress(*MALFORMED):
        if dialect and isinstance(body, bytes) and len(body) < _LARGEST_WARM_UP:
            return dialect.is_warm_up(loads(body))
    return False


def _begin(scribe: Scribe, found: Found, *, upstream: bool = False) -> Call:
    if isinstance(found.sent.body, Body):
        _mask(scribe.masker, found.sent.body)
    call = scribe.begin(found.sent, upstream=upstream)
    if found.status:
        call.answer.begin(found.status, found.headers, found.head_at or 0, found.content_type)
        call.answer.head_ms = None if found.head_at is None else call.answer.head_ms
        for time, data in found.parts:
            call.answer.receive(data, time)
    return call


def _mask(masker: Masker, body: Body) -> None:
    body.frame[:] = map(masker.body, body.frame)
    new = [piece for hole in body.holes for piece in hole.pieces if piece.place is None]
    for _ in range(2):  # a secret learnt in one piece may stand bare in an earlier one
        before = [piece.data for piece in new]
        for piece in new:
            piece.data = masker.body(piece.data)
        if before == [piece.data for piece in new]:
            break
