"""Verifies a session's segment, and says which turns its damage costs."""

from contextlib import suppress
from typing import NamedTuple

from tapd.store.segment import PREAMBLE, Damaged, Kind, Segment
from tapd.store.session import Session, Turn


class Verdict(NamedTuple):
    session: str
    whole_turns: int
    lost_turns: list[int]  # their request, their response or both cannot be read
    damaged_bytes: list[tuple[int, int]]  # from and to, in the segment


def check(session: Session, known_turns: int = 0) -> Verdict:
    """`known_turns` is how many the session is known to have had, as by an earlier catalog."""
    damaged = _damaged_stretches(session.shelf.segment, growing=session.row.running)
    turns = session.turns()
    whole = {turn.row.number for turn in turns if not damaged or _is_whole(turn, damaged[-1][1])}
    last = max(known_turns, _last_turn_named(session) if damaged else 0)
    return Verdict(session.id, len(whole), sorted(set(range(1, last + 1)) - whole), damaged)


def _damaged_stretches(segment: Segment, *, growing: bool) -> list[tuple[int, int]]:
    damaged, expected = [], len(PREAMBLE)
    for record in segment.scan():
        if record.offset > expected:
            damaged.append((expected, record.offset))
        expected = record.end
    if expected < segment.size and not growing:
        damaged.append((expected, segment.size))
    return damaged


def _is_whole(turn: Turn, damage_ends: int) -> bool:
    try:
        for exchange in (turn, *turn.attempts):
            exchange.request_body  # noqa: B018
    except Damaged:
        return False
    return turn.response is not None or turn.row.request_at >= damage_ends


def _last_turn_named(session: Session) -> int:
    segment, last = session.shelf.segment, 0
    for record in segment.scan():
        with suppress(Damaged):
            if record.kind in (Kind.REQUEST, Kind.RESPONSE):
                last = max(last, segment.read(record.offset).fields.get("turn", 0))
    return last
