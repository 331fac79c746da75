"""Totals over any stretch of history, from sums that the catalog keeps by the quarter hour."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

from tapd.store.catalog import BUCKET, SHARES
from tapd.store.history import TOTALS, Store
from tapd.store.rows import Totals

Group: TypeAlias = Literal["day", "model", "project", "client", "session"]

_GROUPS = {
    "day": f"date(bucket * {BUCKET}, 'unixepoch', 'localtime')",
    "model": "model",
    "project": "project",
    "client": "client",
    "session": "id",
}
_FOREVER = 2.0**40


def spend(
    store: Store, by: Sequence[Group], since: float | None = None, until: float | None = None
) -> dict[tuple[str, ...], Totals]:
    """The totals of the turns that began at `since` or later and before `until`, in key order.

    With nothing to group `by`, the one key is the empty tuple.
    """
    since = -_FOREVER if since is None else since
    until = _FOREVER if until is None else until
    first, end = math.ceil(since / BUCKET), math.floor(until / BUCKET)
    source = f"SELECT * FROM spend WHERE bucket >= {first} AND bucket < {end}"
    bounds = ((since, first - 1), (until, end))
    if edges := [bucket for time, bucket in bounds if time % BUCKET and abs(time) != _FOREVER]:
        shares = ", ".join(SHARES[name].format(t="t") for name in Totals._fields)
        bucket, partial = f"CAST(started / {BUCKET} AS INTEGER)", ", ".join(map(str, edges))
        source += f"""
            UNION ALL SELECT session, {bucket}, model, {shares} FROM turns t
            WHERE session IN (SELECT session FROM spend WHERE bucket IN ({partial}))
                AND {bucket} IN ({partial}) AND started >= {since!r} AND started < {until!r}"""
    keys = [_GROUPS[name] for name in by]
    rows = store.query(
        f"SELECT {', '.join([*keys, TOTALS])} FROM ({source}) JOIN sessions ON key = session"
        + (f" GROUP BY {', '.join(keys)} ORDER BY {', '.join(keys)}" if keys else "")
    )
    return {tuple(row[: len(by)]): Totals._make(row[len(by) :]) for row in rows}
