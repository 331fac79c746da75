"""`tapd tail`: one line for each call, live."""

import signal
import time
from contextlib import suppress

import click

from tapd import units
from tapd.cli import cells
from tapd.cli.arguments import open_store
from tapd.cli.options import COUNT
from tapd.cli.terminal import Line, Span, Styled, print_json, print_lines, say, screen_width, table
from tapd.errors import TapdError
from tapd.insight.following import Follower
from tapd.insight.records import turn_record
from tapd.store.history import Store
from tapd.store.rows import TurnRow

_POLL_SECONDS = 0.1


@click.command()
@click.option("-n", "--lines", type=COUNT, default=0, metavar="N", help="Start with the last N.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "trace"]),
    default="text",
    help="trace is the flat line of `tapd export --format trace`.",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json: a line each.")
def tail(lines: int, style: str, as_json: bool) -> None:
    """Print a line for each call as it ends, across all sessions."""
    store = open_store()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        follower = Follower(store, lines)
        say(Styled("Following all sessions. Ctrl+C stops.", "dim"), err=True)
        while True:
            for row in follower.poll():
                _print(store, row, "json" if as_json else style)
            time.sleep(_POLL_SECONDS)


def _print(store: Store, row: TurnRow, style: str) -> None:
    if style == "text":
        print_lines(_line(row))
    elif style == "json":
        print_json(turn_record(row), indent=False)
    else:
        from tapd.formats.exports.trace import trace_row

        with suppress(TapdError):  # deleted meanwhile
            print_json(trace_row(store.turn(row.name)), indent=False)


def _line(row: TurnRow) -> list[Line]:
    turn = turn_record(row)
    tokens_in, cached, tokens_out = cells.usage_cells(turn["usage"])
    text, style = cells.outcome(turn)
    line: list[Span] = [
        Styled(cells.local_time(turn["timestamp"], "%H:%M:%S"), "dim"),
        Styled(f"{row.name:<16}", "yellow"),
        f"{row.model:<18}",
        f"{tokens_in:>6} in {tokens_out:>5} out",
        f"{cached:>4} cached",
        f"{units.dollars(row.cost_usd):>8}",
        f"{units.duration(row.duration_ms):>6}",
        Styled(f"{text:<40}" if screen_width() else text, style),  # so that all lines narrow alike
    ]
    return table(["?", "", "???", "", "??", "", "??", "~"], [line])
