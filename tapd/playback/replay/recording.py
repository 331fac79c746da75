"""A session's calls, looked up by what was asked."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from datetime import date
from itertools import islice, takewhile
from time import time
from typing import NamedTuple

import orjson

from tapd.llm.dialect import MALFORMED, Memo
from tapd.llm.jsontext import JsonObject
from tapd.llm.masks import MASK
from tapd.llm.model import Message
from tapd.playback.answers import counting
from tapd.playback.replay.aliases import Aliases
from tapd.playback.replay.fingerprints import Fingerprint, Fingerprinter, steady_fields
from tapd.playback.replay.noise import Noise, without_secrets
from tapd.playback.responder import Question
from tapd.record.sorting import route_of
from tapd.store.exchange import Exchange, read_request
from tapd.store.rows import TurnRow
from tapd.store.segment import Damaged
from tapd.store.session import Session, Turn

_LOOK_AHEAD = 16  # turns, among which one with the very same noise is preferred
_DAY = 24 * 3600


class Asked(NamedTuple):
    """Two requests with one `key` differ only in noise."""

    key: Hashable
    fingerprint: Fingerprint | None  # None where the API is unknown
    latest: Sequence[Message] = ()  # as they were sent, since the model last spoke


@dataclass(eq=False)
class Take:
    """One recorded call."""

    unread: Exchange
    row: TurnRow | None  # None for an aside
    origin: str
    asked: Asked
    played: bool = False

    def read(self) -> Exchange:
        """Not kept, since an exchange holds on to all that was decoded of it."""
        return copy(self.unread)


class Recording:
    """Turns are read as the replay comes to them. Made before a fork, it still works after it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.rows = session.rows()
        self.takes: list[Take] = []
        self.origins: set[str] = set()
        self.is_transcript = False
        for row in self.rows:
            with suppress(Damaged):
                request = Turn(session, row).request
                self.origins.add(request.origin)
                self.is_transcript = request.transport == "transcript"
        self._asides = list(session.asides())
        self._unread = iter(self.rows)
        self._unplayed: defaultdict[Hashable, deque[Take]] = defaultdict(deque)
        self._played: dict[tuple[Hashable, str | None], Take] = {}
        moments = {time(), *(row.started for row in self.rows)}
        # A day either way covers every time zone.
        days = {date.fromtimestamp(at + shift) for at in moments for shift in (-_DAY, 0, _DAY)}
        self._noise = Noise(days)
        self.aliases = Aliases()
        self._fingerprinter = Fingerprinter(self._noise, self.aliases)

    def describe(self, question: Question, request: JsonObject | None, memo: Memo) -> Asked:
        """`question` is masked, and `request` is its JSON with the whole context."""
        route, _, query = question.path.partition("?")
        counted = counting(route)
        dialect = counted[0] if counted else question.dialect
        with suppress(*MALFORMED):
            if dialect and (conversation := read_request(dialect, route, request, memo)):
                fingerprint = self._fingerprinter.of(conversation)
                kind = "count" if counted else "compact" if route.endswith("/compact") else ""
                messages = reversed(conversation.messages)
                latest = list(takewhile(lambda each: each.role != "assistant", messages))
                return Asked((dialect.name, kind, fingerprint.key), fingerprint, latest)
        body = question.body
        is_aside = route_of(question.method, question.path).is_aside
        clean = self._noise.in_instructions if is_aside else without_secrets
        with suppress(*MALFORMED):
            if request is not None:
                fields = steady_fields(request, clean)
                body = orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)
        upgrade = any(name.lower() == "upgrade" for name, _ in question.headers)
        return Asked((question.method, upgrade, route, clean(query), body), None)

    def take(self, asked: Asked, origin: str, *, is_turn: bool) -> Take | None:
        """The first such call that has not been played; or else the last one, if it went well.

        An upstream that the recording does not know, as on another port, stands for any.
        """
        place = origin if origin in self.origins else None
        self._read_asides()

        def waiting() -> Iterator[Take]:
            return (take for take in self._unplayed[asked.key] if place in (None, take.origin))

        while is_turn and not any(waiting()) and self._read_on(1):
            pass
        if not (first := next(waiting(), None)):
            return self._played.get((asked.key, place))
        if is_turn and not _is_twin(first, asked):
            self._read_ahead_of(first)
            twins = (take for take in islice(waiting(), _LOOK_AHEAD) if _is_twin(take, asked))
            first = next(twins, first)
        first.played = True
        if first.asked.latest != asked.latest:
            self.aliases.learn(first.asked.latest, asked.latest)
        self._unplayed[asked.key].remove(first)
        if first.row is None or first.row.state == "complete":
            self._played[asked.key, place] = first
        return first

    def all_turns(self) -> list[Take]:
        self._read_on(len(self.rows))
        return [take for take in self.takes if take.row]

    def _read_ahead_of(self, take: Take) -> None:
        if take.row and (latest := self.takes[-1].row):
            self._read_on(max(0, take.row.number + _LOOK_AHEAD - latest.number))

    def _read_on(self, count: int) -> bool:
        rows = list(islice(self._unread, count))
        for row in rows:
            with suppress(Damaged):
                self._add(Turn(self.session, row), row)
        return bool(rows)

    def _read_asides(self) -> None:
        asides, self._asides = self._asides, []
        for aside in asides:
            with suppress(Damaged):
                if _can_be_replayed(copy(aside)):
                    self._add(aside, None)

    def _add(self, unread: Exchange, row: TurnRow | None) -> None:
        exchange = copy(unread)
        _, method, origin, path, headers, _ = exchange.request
        request = exchange.context_json
        body = exchange.request_body if request is None else b""
        question = Question(method, origin, path, headers, body)
        take = Take(unread, row, origin, self.describe(question, request, self.session.shelf.memo))
        self.takes.append(take)
        self._unplayed[take.asked.key].append(take)


def _is_twin(take: Take, asked: Asked) -> bool:
    ours, theirs = take.asked.fingerprint, asked.fingerprint
    return not (ours and theirs) or ours.has_the_noise_of(theirs)


def _can_be_replayed(aside: Exchange) -> bool:
    """Given a sign-in's masked answer, an agent would save the masks over its credentials."""
    if not (response := aside.response) or aside.lacks or response.status is None:
        return False
    return not re.search(MASK.pattern.encode(), response.body)
