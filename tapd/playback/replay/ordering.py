"""Holds replies back, so that a sub-agent's report reaches its parent where it did before.

A sub-agent in the background races its parent: its report is put into whichever of the parent's
requests comes next. Left to chance, that would be another request in every run.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import islice
from typing import Literal, NamedTuple

from tapd.llm.model import plain_text
from tapd.store.rows import TurnRow
from tapd.store.segment import Damaged
from tapd.store.session import Session, Turn

SETTLING = 0.5  # seconds that an agent gets to take in a report
PATIENCE = 10.0  # seconds of waiting, beyond the sub-agent's recorded life, before giving up

_REACH = 8  # the parent's turns, after a report, in which it is looked for
_Stage = Literal["asked", "answered"]


class _Wait(NamedTuple):
    turn: int
    stage: _Stage
    patience: float
    settling: float = 0.0


class Ordering:
    def __init__(self, session: Session, rows: Sequence[TurnRow]) -> None:
        self._session, self._rows = session, {row.number: row for row in rows}
        self._waits: defaultdict[int, list[_Wait]] = defaultdict(list)
        self._reached: defaultdict[tuple[int, _Stage], asyncio.Event] = defaultdict(asyncio.Event)
        self._threads: defaultdict[str, list[TurnRow]] = defaultdict(list)
        for row in rows:
            self._threads[row.thread].append(row)
        latest: dict[int, TurnRow] = {}  # by carrier, its latest report
        reports = (row for row in rows if row.kind == "subagent" and row.stop == "end_turn")
        for report in sorted(reports, key=lambda row: row.started + (row.duration_ms or 0) / 1000):
            with suppress(Damaged):
                self._plan(report, latest)

    @asynccontextmanager
    async def turn(self, number: int) -> AsyncIterator[None]:
        """Entered once the reply to this turn may be sent."""
        self._reached[number, "asked"].set()
        try:
            for wait in self._waits.pop(number, ()):
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait.patience):
                        await self._reached[wait.turn, wait.stage].wait()
                    await asyncio.sleep(wait.settling)
            yield
        finally:
            self._reached[number, "answered"].set()

    def give_up(self) -> None:
        """The run has left the recording, so what is waited for may never come."""
        self._waits.clear()
        for event in self._reached.values():
            event.set()

    def _plan(self, report: TurnRow, latest: dict[int, TurnRow]) -> None:
        first = self._threads[report.thread][0]
        spawner = self._rows.get(first.spawned_by or 0)
        carrier = next(self._carriers(report, spawner.thread), None) if spawner else None
        before = self._rows.get(carrier.parent or 0) if carrier else None
        if not (carrier and before) or before is spawner:
            return  # the parent waited for it, so there was no race
        patience = PATIENCE + carrier.started - first.started
        waits = self._waits[report.number]
        if before.tools:
            waits.append(_Wait(before.number, "asked", patience))
            self._waits[before.number].append(_Wait(report.number, "answered", patience, SETTLING))
        else:  # the parent had stopped, and the report woke it
            waits.append(_Wait(before.number, "answered", patience, SETTLING))
        if earlier := latest.get(carrier.number):
            waits.append(_Wait(earlier.number, "answered", patience, SETTLING))
        latest[carrier.number] = report

    def _carriers(self, report: TurnRow, thread: str) -> Iterator[TurnRow]:
        """The turns of `thread` that bring `report` to the model."""
        # Plain words survive whatever escaping the agent applies.
        words = max(re.findall(r"\w[\w -]*\w", report.summary), key=len, default="")
        later = (row for row in self._threads[thread] if row.number > report.number)
        for row in islice(later, _REACH if words else 0):
            news = Turn(self._session, row).new_content()
            heard = (m for m in (news.messages if news else ()) if m.role != "assistant")
            texts = (plain_text(block) for message in heard for block in message.blocks)
            if any(words in " ".join(text.split()) for text in texts):
                yield row
