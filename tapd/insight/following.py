"""The calls of all sessions, as they end."""

import time

from tapd.store.history import Store
from tapd.store.rows import TurnRow

_PRICE_SECONDS = 3  # a store's first price for a model comes after the turn has ended


class Follower:
    def __init__(self, store: Store, backlog: int = 0) -> None:
        self._store = store
        self._seen = self._newest()
        waiting = store.select_turns("state = 'pending' AND t.key <= ?", self._seen)
        ended = "state != 'pending' AND t.key <= ? ORDER BY t.key DESC LIMIT ?"
        self._watched = [*reversed(store.select_turns(ended, self._seen, backlog)), *waiting]
        self._price_due: dict[str, float] = {}

    def poll(self) -> list[TurnRow]:
        """The turns that have ended since the last poll, each once."""
        store = self._store
        running, newest = store.refresh(), self._newest()
        again = "s.id = ? AND number = ?"
        rows = [r for old in self._watched for r in store.select_turns(again, *old[:2])]
        rows += store.select_turns("t.key > ? AND t.key <= ? ORDER BY t.key", self._seen, newest)
        self._seen, self._watched = newest, []
        ended: list[TurnRow] = []
        for row in rows:
            waits = row.state == "pending" or (row.session in running and self._awaits_price(row))
            (self._watched if waits else ended).append(row)
        return ended

    def _newest(self) -> int:
        return int(self._store.query("SELECT coalesce(max(key), 0) FROM turns")[0][0])

    def _awaits_price(self, row: TurnRow) -> bool:
        if row.cost_usd is not None or row.input is None:
            return False
        now = time.monotonic()
        return now < self._price_due.setdefault(row.model, now + _PRICE_SECONDS)
