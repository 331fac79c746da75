"""`tapd cache`: each prompt-cache miss, with its cause and price."""

from collections.abc import Iterator

import click

from tapd import units
from tapd.cli.arguments import SESSION, open_store
from tapd.cli.options import json_option
from tapd.cli.terminal import Line, Styled, print_json, print_lines, progress, say, table
from tapd.insight.cache import Miss, cache_misses
from tapd.llm.prices import PriceBook
from tapd.store.rows import SessionRow


@click.command()
@click.argument("name", metavar="[SESSION]", type=SESSION, default="last")
@json_option
def cache(name: str, as_json: bool) -> None:
    """Explain each prompt-cache miss, and say what it cost."""
    store = open_store()
    session = store.session(name)
    with progress("Checking turns") as shown:
        misses = cache_misses(session, PriceBook(store.root), shown)
    if as_json:
        print_json(misses)
        return
    say(Styled(session.id, "bold yellow"), "  ", _verdict(session.row, misses))
    if misses:
        rows: Iterator[Line] = (
            [
                Styled(str(miss["turn"]), "yellow"),
                units.tokens(miss["tokens"]),
                units.dollars(miss["cost_usd"]),
                Styled(miss["cause"], "dim" if miss["cause"] == "unknown" else "red"),
                miss["detail"],
            ]
            for miss in misses
        )
        print_lines([[], *table([">turn", ">tokens", ">extra", "cause", "what happened"], rows)])
    if edit := next((miss for miss in misses if miss["path"]), None):
        turns = f"{session.id}:{edit['against']} {session.id}:{edit['turn']}"
        say(Styled(f"\n`tapd diff {turns}` shows the change.", "dim"), err=True)


def _verdict(row: SessionRow, misses: list[Miss]) -> str:
    if not (row.totals.cache_read or row.totals.cache_write):
        return "No misses, because the provider reported no use of a prompt cache."
    read = f"{units.percent(row.totals.cache_ratio)} of the input was cached"
    costs = [miss["cost_usd"] for miss in misses if miss["cost_usd"] is not None]
    at_least = "at least " * (len(costs) < len(misses))
    price = f", which cost {at_least}{units.dollars(sum(costs))} extra" if costs else ""
    return f"{read}; {units.counted(len(misses), 'miss', 'misses')}{price}."
