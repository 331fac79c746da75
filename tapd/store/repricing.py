"""Prices the turns whose cost was unknown when they were recorded, once the user has set prices.

Only the catalog holds such a cost, so it follows each later change to the settings.
"""

import sqlite3
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING

from tapd.config import CONFIG_NAME
from tapd.errors import TapdError
from tapd.store.catalog import OPEN_PRICE

if TYPE_CHECKING:
    from tapd.llm.prices import PriceBook
    from tapd.store.history import Store
    from tapd.store.session import Turn


def reprice(store: "Store") -> None:
    """Faulty settings or a busy catalog leave the costs as they are, for the next reader to try."""
    with suppress(OSError, TapdError, sqlite3.Error):
        settings = (store.root / CONFIG_NAME).stat().st_mtime_ns
        stale = store.query(
            f"""SELECT s.id, number, t.key FROM turns t INDEXED BY open_prices
                JOIN sessions s ON s.key = session
                WHERE ({OPEN_PRICE}) AND priced_by IS NOT ? ORDER BY s.id, number""",
            settings,
        )
        if stale:
            _price(store, stale, settings)


def _price(store: "Store", stale: list[tuple[str, int, int]], settings: int) -> None:
    from tapd.llm.prices import PriceBook

    book = PriceBook(store.root)
    for session_id, turns in groupby(stale, lambda each: each[0]):
        session = store.session(session_id)
        costs = [(_cost(book, session.turn(number)), settings, key) for _, number, key in turns]
        with store.catalog.unless_busy(), store.catalog.writing() as db:
            db.executemany("UPDATE turns SET cost_usd = ?, priced_by = ? WHERE key = ?", costs)


def _cost(book: "PriceBook", turn: "Turn") -> float | None:
    with suppress(TapdError):  # damaged
        calls = turn.attempts or [turn]
        served = calls[-1].request
        model = turn.row.model if turn.attempts else turn.requested_model
        # Most stay unknown, and their replies need not be read.
        if any(book.rates(name, served.origin, served.time) for name in {model, turn.row.model}):
            charges = [charge for call in calls if call.reply for charge in call.reply.bill]
            return book.cost(model, served.origin, charges, served.time)
    return None
