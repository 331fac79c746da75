"""Which calls are turns. The rest are asides: kept, but not numbered and not counted."""

from fnmatch import fnmatch
from functools import lru_cache
from typing import NamedTuple

from tapd.agents.hosts import VENDORS
from tapd.llm.dialect import Dialect
from tapd.llm.dialects import dialect_for, is_aside


class Route(NamedTuple):
    dialect: Dialect | None
    is_aside: bool  # whatever its body holds
    counts_tokens: bool


@lru_cache(256)
def route_of(method: str, path: str) -> Route:
    posted = "POST" if method == "WEBSOCKET" else method
    dialect = dialect_for(path) if posted == "POST" else None
    aside = is_aside(posted, path)
    return Route(dialect, aside, aside and "tokens" in path.partition("?")[0].lower()[-24:])


def is_vendor(origin: str) -> bool:
    """On a vendor's host, an unknown call is the client's own business unless it names a model."""
    host = origin.partition("://")[2]
    return any(fnmatch(host, pattern) for pattern in VENDORS)
