"""Dates, ages and sizes as people type them."""

import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta

from tapd.errors import TapdError

_AMOUNT = r"([0-9]{1,15}(?:\.[0-9]+)?) *([a-z]*)"
_SECONDS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        7 * 86400: "w week weeks",
        30 * 86400: "mo month months",
        365 * 86400: "y year years",
    }.items()
    for name in names.split()
}
_SPELLED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def read_time(typed: str, *, end: bool = False) -> float:
    """Unix time for a local date, a date and time, or an age. A date may stand for its `end`."""
    text = typed.strip().lower()
    found = re.fullmatch(rf"{_AMOUNT}(?: ago)?", text)
    # `3M` is months to some and minutes to others.
    if found and found[2] in _SECONDS and not (found[2] == "m" and "M" in typed):
        return time.time() - float(found[1]) * _SECONDS[found[2]]
    if text == "now":
        return time.time()
    with suppress(ValueError, OverflowError):
        if month := re.fullmatch(r"(\d{4})[-/](0?[1-9]|1[0-2])", text):
            years, months = divmod(int(month[2]) - 1 + end, 12)
            return datetime(int(month[1]) + years, months + 1, 1).timestamp()
        if day := _read_day(text):
            return datetime.combine(day + timedelta(days=end), datetime.min.time()).timestamp()
        timed = re.fullmatch(r"(.+?)(?:t|,? +)(\d\d?):(.+)", text)
        if timed and (day := _read_day(timed[1])):
            text = f"{day}T{timed[2]:0>2}:{re.sub(' ?utc$', 'z', timed[3])}"
        return datetime.fromisoformat(text.upper()).timestamp()
    raise TapdError(
        f"{typed!r} is no date or age: write the year first, as in 2027-01-31 or "
        "2027-01-31T09:00, or write today, yesterday, 12h or 30d"
    )


def _read_day(text: str) -> date | None:
    if text in ("today", "yesterday"):
        return date.today() - timedelta(days=text == "yesterday")
    if found := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)", text):
        return date(*map(int, filter(None, found.groups())))
    if found := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})", text):
        month, day = sorted([int(found[1]), int(found[2])])
        return date(int(found[3]), month, day) if day > 12 or day == month else None
    for spelling in _SPELLED:
        with suppress(ValueError):
            return datetime.strptime(re.sub("[-,]", " ", text), spelling).date()
    return None


def read_size(typed: str) -> int:
    """Bytes. `MB` and `M` are a million, and `MiB` is 2**20."""
    found = re.fullmatch(_AMOUNT, typed.strip().lower())
    if not (found and (unit := re.fullmatch(r"(?:([kmgt])(i?))?b?", found[2]))):
        raise TapdError(f"{typed!r} is no size: write one such as 500MB or 2GB")
    power = " kmgt".index(unit[1] or " ")
    return int(float(found[1]) * (1024 if unit[2] else 1000) ** power)
