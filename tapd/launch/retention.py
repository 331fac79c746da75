"""Deletes old sessions at the end of a run, if `--keep-sessions` or `[retention]` asks for it."""

import time
from contextlib import closing
from pathlib import Path

from tapd.config import CONFIG_NAME, read_config
from tapd.errors import TapdError

_LIMITS = ("keep_sessions", "keep_days", "keep_megabytes")


def apply_retention(root: Path, keep_sessions: int | None) -> int:
    """Return how many were deleted. Raises TapdError, and deletes none, for a bad setting."""
    limits = _configured(root)
    if keep_sessions is not None:
        limits["keep_sessions"] = keep_sessions
    keep, days, megabytes = (limits.get(name) or None for name in _LIMITS)
    if not (keep or days or megabytes):
        return 0
    from tapd.store import pruning
    from tapd.store.history import Store

    with closing(Store(root)) as store:
        old = pruning.choose(
            store,
            keep=keep,
            before=days and time.time() - days * 86400,
            max_size=megabytes and megabytes * 10**6,
        )
        return len(pruning.delete(store, [row.id for row in old]))


def _configured(root: Path) -> dict[str, int]:
    limits = read_config(root).get("retention", {})
    if not isinstance(limits, dict) or not all(
        name in _LIMITS and type(value) is int and value >= 0 for name, value in limits.items()
    ):
        raise TapdError(
            f"[retention] in {root / CONFIG_NAME} takes only {', '.join(_LIMITS)}, each a whole "
            "number: nothing was deleted"
        )
    return limits
