"""`tapd context`: what fills the window."""

from collections.abc import Iterator, Sequence

import click

from tapd import units
from tapd.cli.arguments import SESSION, open_store
from tapd.cli.cells import heading
from tapd.cli.options import json_option
from tapd.cli.terminal import Line, Styled, print_json, print_lines, table
from tapd.insight.context import SessionContext, Step, Window, session_context, turn_context
from tapd.insight.rereads import Reread
from tapd.insight.window import Node
from tapd.llm.prices import PriceBook

_BAR = 20
_SPARKS = "▁▂▃▄▅▆▇█"
_CHART = 60
_LISTED = (None, 5, 3)  # children at each depth


@click.command()
@click.argument("name", metavar="[SESSION|TURN]", type=SESSION, default="last")
@click.option("--full", is_flag=True, help="List every block, and every turn's growth.")
@json_option
def context(name: str, full: bool, as_json: bool) -> None:
    """Show what fills the context window, and what is wasted.

    \b
      tapd context last
      tapd context last:7 --full
    """
    store = open_store()
    prices = PriceBook(store.root)
    if ":" in name:
        window = turn_context(store.turn(name), prices)
        lines = [*_window_lines(window, full), *_reread_lines(window["rereads"])]
        print_json(window) if as_json else print_lines(lines)
    else:
        found = session_context(store.session(name), prices)
        print_json(found) if as_json else print_lines(_session_lines(found, full))


def _window_lines(window: Window, full: bool) -> Iterator[Line]:
    total, limit = window["tokens"], window["limit"]
    of_limit = f", {units.percent(total / limit)} of {units.tokens(limit)}" if limit else ""
    name = f"{window['session']}:{window['turn']}"
    yield [Styled(name, "bold yellow"), f"  {total:,} tokens{of_limit}"]
    yield from ([Styled(window["note"], "dim")], [])
    rows = _tree_rows(window["tree"], total or 1, 0, full)
    yield from table([">tokens", ">share", "", "~what"], rows)


def _tree_rows(parent: Node, total: int, depth: int, full: bool) -> Iterator[Line]:
    def row(name: str, tokens: int, style: str) -> Line:
        share = tokens / total
        bar = Styled("█" * round(share * _BAR), "blue") if depth == 0 else ""
        counts = (Styled(text, style) for text in (units.tokens(tokens), units.percent(share)))
        return [*counts, bar, Styled("  " * depth + name, style)]

    children = [node for node in parent.get("children", []) if full or node["tokens"]]
    most = None if full else _LISTED[depth]
    shown = children if most is None or len(children) == most + 1 else children[:most]
    for node in shown:
        yield row(node["name"], node["tokens"], ("bold", "", "dim")[depth])
        if full or depth == 0 or node["tokens"] >= total / 20:
            yield from _tree_rows(node, total, depth + 1, full) if "children" in node else ()
    if rest := children[len(shown) :]:
        yield row(f"{len(rest):,} more", sum(node["tokens"] for node in rest), "dim")


def _session_lines(found: SessionContext, full: bool) -> Iterator[Line]:
    yield from _window_lines(found["window"], full)
    if found["growth"]:
        yield from _growth_lines(found["growth"], found["window"]["turn"], full)
    if found["compactions"]:
        yield from heading("Compactions")
        rows = (
            [str(each["turn"]), each["thread"], *map(units.tokens, (each["before"], each["after"]))]
            for each in found["compactions"]
        )
        yield from table([">turn", "thread", ">before", ">after"], rows, indent="  ")
    if unused := found["unused_tools"]:
        wasted = units.tokens(sum(tool["total_tokens"] for tool in unused))
        yield from heading(f"Tools sent and never called: {len(unused):,}, {wasted} tokens in all")
        shown = unused if full else unused[:10]
        rows = (
            [units.tokens(tool["tokens"]), f"{tool['turns']:,}", tool["name"]] for tool in shown
        )
        yield from table([">a turn", ">turns", "~tool"], rows, indent="  ")
        if len(unused) > len(shown):
            yield [Styled(f"  … {len(unused) - len(shown):,} more (--full)", "dim")]
    yield from _reread_lines(found["rereads"])


def _growth_lines(growth: list[Step], latest: int, full: bool) -> Iterator[Line]:
    thread = next(
        (step["thread"] for step in growth if step["turn"] == latest), growth[0]["thread"]
    )
    sizes = [step["tokens"] for step in growth if step["thread"] == thread]
    stride, peak = -(-len(sizes) // _CHART), max(sizes)
    columns = (max(sizes[start : start + stride]) for start in range(0, len(sizes), stride))
    chart = "".join(_SPARKS[(size * len(_SPARKS) - 1) // peak] for size in columns)
    yield from heading("Growth by turn" if full else "Growth, and its largest steps")
    yield [f"  {units.tokens(sizes[0])} ", Styled(chart, "blue"), f" {units.tokens(sizes[-1])}"]
    grown = (step for step in growth if step["added"] > 0)
    largest = growth if full else sorted(grown, key=lambda step: -step["added"])[:5]
    rows = (
        [str(s["turn"]), s["thread"], units.tokens(s["tokens"]), f"{s['added']:+,}", s["source"]]
        for s in sorted(largest, key=lambda step: step["turn"])
    )
    yield from table([">turn", "thread", ">tokens", ">added", "~after"], rows, indent="  ")


def _reread_lines(rereads: Sequence[Reread]) -> Iterator[Line]:
    rows = (
        [
            str(r["reads"]),
            units.tokens(r["tokens"]),
            "same" if r["identical"] else "changed",
            r["path"],
        ]
        for r in rereads
    )
    if rereads:
        yield from heading("Files read more than once")
        yield from table([">reads", ">extra tokens", "text", "file"], rows, indent="  ")
