"""The catalog's rows as JSON, under the names that the export uses."""

import time
from typing import Any

from tapd.store.rows import TOKEN_COUNTS, SessionRow, Totals, TurnRow


def timestamp(seconds: float) -> str:
    whole, ms = divmod(round(seconds * 1000), 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(whole))}.{ms:03}Z"


def totals_record(totals: Totals) -> dict[str, Any]:
    ratio = totals.cache_ratio
    return {
        "turns": totals.turns,
        "usage": {name: getattr(totals, name) for name in TOKEN_COUNTS},
        "cache_hit_ratio": None if ratio is None else round(ratio, 4),
        "cost_usd": totals.cost_usd,
        "unpriced_turns": totals.unpriced,
        "subscription_turns": totals.subscription,
        "mean_ttft_ms": totals.mean_ttft_ms,
        "errors": totals.errors,
        "retries": totals.retries,
    }


def session_record(row: SessionRow) -> dict[str, Any]:
    return {
        "id": row.id,
        "started": timestamp(row.started),
        "updated": timestamp(row.updated),
        "running": row.running,
        "client": row.client,
        "mode": row.mode,
        "project": row.project,
        "prompt": row.prompt,
        "models": row.models,
        "bytes": row.size,
        **totals_record(row.totals),
    }


def turn_record(row: TurnRow) -> dict[str, Any]:
    same = ("thread", "kind", "parent", "retry_of", "spawned_by", "protocol", "model", "state")
    same_too = (
        "status",
        "error",
        "ttft_ms",
        "duration_ms",
        "cost_usd",
        "stop",
        "prompt",
        "summary",
    )
    return {
        "session": row.session,
        "turn": row.number,
        "timestamp": timestamp(row.started),
        **{name: getattr(row, name) for name in same + same_too},
        "tools": row.tools.split(),
        "usage": None if row.input is None else {name: getattr(row, name) for name in TOKEN_COUNTS},
        "subscription": bool(row.subscription),
        "cache_hit": bool(row.cache_hit),
    }
