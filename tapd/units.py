"""Counts, money, sizes and times as people read them. What is unknown is a dash."""

UNKNOWN = "-"


def tokens(count: int | None) -> str:
    if count is None:
        return UNKNOWN
    return f"{count:,}" if abs(count) < 10_000 else _scaled(count, ("", "k", "M", "B"))


def dollars(cost: float | None) -> str:
    if cost is None:
        return UNKNOWN
    if 0 < cost < 0.00005:
        return "<$0.0001"
    return f"${cost:,.2f}" if cost >= 1 or cost == 0 else f"${cost:.4f}"


def size(count: int) -> str:
    return f"{count} B" if count < 1000 else _scaled(count, (" B", " kB", " MB", " GB", " TB"))


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if round(ms) < 1000:
        return f"{ms:.1f}ms" if ms < 10 and ms % 1 else f"{ms:.0f}ms"
    if ms < 59_950:
        return f"{ms / 1000:.1f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours // 24, "d"), (hours % 24, "h"), (minutes, "m"), (seconds, "s")]
    first = next(index for index, (number, _) in enumerate(parts) if number)
    return " ".join(f"{number}{unit}" for number, unit in parts[first : first + 2] if number)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def _scaled(number: float, suffixes: tuple[str, ...]) -> str:
    step = 0
    while abs(number) >= 999.5 and step < len(suffixes) - 1:
        number, step = number / 1000, step + 1
    return f"{number:.{int(abs(number) < 99.95)}f}{suffixes[step]}"
