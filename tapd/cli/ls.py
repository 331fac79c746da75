"""`tapd ls`: the sessions."""

import click

from tapd.cli.arguments import open_store
from tapd.cli.cells import cost_notes, sessions_table
from tapd.cli.options import COUNT, json_option
from tapd.cli.terminal import Styled, print_json, print_lines, say, screen_width
from tapd.insight.records import session_record

_SHOWN = 50


@click.command()
@click.option(
    "-n",
    "--limit",
    type=COUNT,
    metavar="N",
    help=f"The newest N, or 0 for all. A terminal gets {_SHOWN}.",
)
@json_option
def ls(limit: int | None, as_json: bool) -> None:
    """List the sessions, the newest first."""
    store = open_store()
    is_cut = limit is None and not as_json and screen_width()
    sessions = list(map(session_record, store.sessions(_SHOWN if is_cut else limit or None)))
    if as_json:
        print_json(sessions)
    elif sessions:
        print_lines(sessions_table(sessions))
        print_lines(cost_notes(sessions), err=True)
        if is_cut and (older := len(store.session_ids()) - _SHOWN) > 0:
            say(Styled(f"… {older:,} older ones (--limit 0)", "dim"), err=True)
    else:
        say("No sessions yet. Record one with `tapd -- claude`, or try `tapd demo`.", err=True)
