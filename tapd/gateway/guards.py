"""Who may call, and how often."""

from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping
from hashlib import blake2b
from math import ceil
from time import monotonic

from cachetools import LRUCache

from tapd.gateway.config import Limits
from tapd.llm.writing.failures import Failure
from tapd.wire.http import RequestHead

_MAX_TRACKED = 10_000


class RateLimit:
    """A bucket for each name, which holds a minute's calls and refills evenly."""

    def __init__(self, what: str, per_minute: int, clock: Callable[[], float] = monotonic) -> None:
        self._what, self._per_minute, self._clock = what, per_minute, clock
        self._full_at: LRUCache[str, list[float]] = LRUCache(_MAX_TRACKED)

    def spend(self, name: str) -> None:
        """Count one call, or raise a 429."""
        if not self._per_minute:
            return
        now = self._clock()
        full_at = self._full_at.setdefault(name, [now])
        owed = max(full_at[0] - now, 0) + 60 / self._per_minute
        if owed > 60 + 1e-6:
            message = f"tapd gateway allows {self._per_minute} calls a minute for each {self._what}"
            raise Failure(429, message, headers=[("retry-after", str(ceil(owed - 60)))])
        full_at[0] = now + owed


class Guard:
    def __init__(self, tokens: Mapping[str, str], limits: Limits) -> None:
        """`tokens` has each caller's token under its name."""
        # Digests are compared, so the time that a look-up takes says nothing of a token.
        self._callers = {_digest(token): name for name, token in tokens.items()}
        self._by_address = RateLimit("address", limits.per_address)
        self._by_key = RateLimit("key", limits.per_key)

    def admit(self, address: str, head: RequestHead) -> None:
        """Count one call. Raises a 401 or a 429."""
        self._by_address.spend(address)
        self._by_key.spend(self.caller(head))

    def caller(self, head: RequestHead) -> str:
        """The name that goes with the request's token. Raises a 401."""
        for token in _offered_tokens(head):
            if caller := self._callers.get(_digest(token)):
                return caller
        raise Failure(
            401,
            "tapd gateway needs its token, as a Bearer token, as x-api-key or by Basic auth",
            "invalid_api_key",
            headers=[("www-authenticate", 'Bearer realm="tapd"')],
        )


def _offered_tokens(head: RequestHead) -> Iterator[str]:
    scheme, _, credentials = (head.get("authorization") or "").partition(" ")
    if scheme.lower() == "bearer":
        yield credentials.strip()
    if key := head.get("x-api-key"):
        yield key
    if scheme.lower() == "basic":
        try:
            pair = b64decode(credentials).decode()
        except ValueError:
            return
        yield from (pair, *pair.split(":", 1))


def _digest(token: str) -> bytes:
    return blake2b(token.encode(), digest_size=20).digest()
