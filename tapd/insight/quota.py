"""How much of a rate limit or a subscription is left, as the providers last said."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import TypedDict

from tapd.errors import TapdError
from tapd.insight.records import timestamp
from tapd.insight.turns import as_sent
from tapd.llm.dialect import MALFORMED
from tapd.llm.jsontext import JsonObject
from tapd.store.exchange import Exchange
from tapd.store.history import Store
from tapd.store.session import Turn
from tapd.units import duration

_SESSIONS, _TURNS_EACH = 12, 4  # how far back to look
_HEADERS = (
    r"anthropic-ratelimit-(?:unified-)?(?P<name>.+)-(?P<field>limit|remaining|reset|utilization)",
    r"x-ratelimit-(?P<field>limit|remaining|reset)-(?P<name>.+)",
    r"x-codex-(?P<name>.*(?:primary|secondary))-(?P<field>used-percent|window-minutes|reset-at)",
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Quota(TypedDict):
    host: str
    name: str  # `requests`, `input-tokens`, or a window such as `5h`
    used: float | None  # as a share
    limit: int | None
    remaining: int | None
    resets: str | None
    as_of: str


def latest_quota(store: Store) -> list[Quota]:
    """For each host of the latest sessions, from its latest reply that says."""
    recent = store.query("SELECT key FROM sessions ORDER BY updated DESC LIMIT ?", _SESSIONS)
    latest = "t.session = ? AND status IS NOT NULL ORDER BY number DESC LIMIT ?"
    rows = [row for (key,) in recent for row in store.select_turns(latest, key, _TURNS_EACH)]
    open_session = cache(store.session)
    by_host: dict[str, list[Quota]] = {}
    for row in sorted(rows, key=lambda row: -row.started):
        with suppress(TapdError):
            served = as_sent(Turn(open_session(row.session), row))
            host = served.request.origin.partition("://")[2]
            if not by_host.get(host):
                by_host[host] = read_quota(host, _statements(served), row.started)
    return [quota for quotas in by_host.values() for quota in quotas]


def read_quota(host: str, headers: Iterable[tuple[str, str]], at: float) -> list[Quota]:
    limits: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for header, value in headers:
        for pattern in _HEADERS if "limit" in header.lower() or "codex" in header.lower() else ():
            if found := re.fullmatch(pattern, header.lower()):
                limits[found["name"]][found["field"]] = value.strip()
    quotas = (_quota(host, name, fields, at) for name, fields in limits.items())
    return [each for each in quotas if (each["used"], each["remaining"]) != (None, None)]


def _statements(exchange: Exchange) -> Iterator[tuple[str, str]]:
    """The headers. On a WebSocket, Codex's limits come as an event, which is given as headers."""
    if not (response := exchange.response):
        return
    yield from response.headers
    for _, event in exchange.events if b'"codex.rate_limits"' in response.body else ():
        with suppress(*MALFORMED):
            yield from _as_headers((event.value or {})["rate_limits"])


def _as_headers(limits: JsonObject) -> Iterator[tuple[str, str]]:
    for name in ("primary", "secondary"):
        for field, value in limits[name].items():
            yield f"x-codex-{name}-{field.replace('_', '-')}", str(value)


def _quota(host: str, name: str, fields: dict[str, str], at: float) -> Quota:
    numbers = {
        field: float(value)
        for field, value in fields.items()
        if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", value)
    }
    limit, remaining = numbers.get("limit"), numbers.get("remaining")
    used = numbers.get("utilization")
    if "used-percent" in numbers:
        used = numbers["used-percent"] / 100
    elif limit and remaining is not None:
        used = 1 - remaining / limit
    if minutes := numbers.get("window-minutes"):
        name = re.sub("primary|secondary", duration(minutes * 60_000), name)
    return {
        "host": host,
        "name": name,
        "used": None if used is None else round(used, 4),
        "limit": None if limit is None else int(limit),
        "remaining": None if remaining is None else int(remaining),
        "resets": _reset_time(fields.get("reset") or fields.get("reset-at", ""), at),
        "as_of": timestamp(at),
    }


def _reset_time(stated: str, at: float) -> str | None:
    """Vendors give a date, Unix time, seconds to wait or a span such as `6m0s`."""
    with suppress(ValueError, OverflowError, OSError):
        if re.fullmatch(r"[0-9.]+", stated):
            return timestamp(float(stated) + at * (float(stated) < 10**9))
        if spans := re.findall(r"([0-9.]+)(ms|[smhd])", stated):
            return timestamp(at + sum(float(count) * _SECONDS[unit] for count, unit in spans))
        return timestamp(datetime.fromisoformat(stated).timestamp())
    return None
