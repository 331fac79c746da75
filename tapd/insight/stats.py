"""Tokens, cost, speed and errors over a stretch of history."""

from collections.abc import Sequence
from typing import Any

from tapd.insight.quota import latest_quota
from tapd.insight.records import totals_record
from tapd.store.history import Store
from tapd.store.rows import Totals
from tapd.store.spend import Group, spend


def statistics(
    store: Store, by: Sequence[Group], since: float | None = None, until: float | None = None
) -> dict[str, Any]:
    """Days come in order, and all else the costliest first."""
    by = list(dict.fromkeys(by))
    groups = list(spend(store, by, since, until).items())
    if by[:1] != ["day"]:
        groups.sort(key=lambda group: (-group[1].cost, -group[1].prompt_tokens))
    nothing = [0] * len(Totals._fields)
    total = Totals._make(map(sum, zip(nothing, *(totals for _, totals in groups), strict=True)))
    return {
        "by": by,
        "rows": [dict(zip(by, key, strict=True)) | totals_record(each) for key, each in groups],
        "total": totals_record(total),
        "quota": latest_quota(store),
    }
