"""What tapd says when a recording ends."""

from contextlib import closing
from pathlib import Path

from tapd import units
from tapd.cli.terminal import Styled, say
from tapd.store.history import Store
from tapd.store.home import segment_path, store_size
from tapd.store.rows import SessionRow


def print_summary(root: Path, session_id: str, problems: list[str]) -> int:
    """Print to stderr, and return the number of turns."""
    for problem in problems:
        say(Styled(f"tapd: {problem}", "yellow"), err=True)
    if not segment_path(root, session_id).exists():
        return 0
    with closing(Store(root)) as store:
        rows = [row for row in store.sessions(only=session_id) if row.totals.turns]
    for row in rows:
        size = f"{units.size(row.size)} stored; the store holds {units.size(store_size(root))}"
        say(Styled(f"tapd recorded {_described(row)}", "bold"), err=True)
        say(Styled(f"  {size} in {root}", "dim"), err=True)
        say(
            f"  tapd show {row.id}",
            Styled("   or, in a browser: ", "dim"),
            f"tapd view {row.id}",
            err=True,
        )
    return sum(row.totals.turns for row in rows)


def _described(row: SessionRow) -> str:
    totals = row.totals
    turns = units.counted(totals.turns, "turn")
    if totals.errors:
        turns += f" ({totals.errors:,} failed or cut off)"
    cached = f" ({units.percent(totals.cache_ratio)} cached)" if totals.cache_read else ""
    cost = "cost unknown" if totals.cost_usd is None else units.dollars(totals.cost_usd)
    if totals.priced and totals.unpriced:
        cost = f"at least {cost}"
    if totals.priced and totals.subscription:
        cost += " (API equivalent)"
    return (
        f"{turns}: {units.tokens(totals.prompt_tokens)} tokens in{cached}, "
        f"{units.tokens(totals.output)} out, {cost}"
    )
