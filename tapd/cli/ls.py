"""`tapd ls`: the sessions."""

import click

from tapd.cli.arguments import COUNT, json_option, open_store
from tapd.cli.cells import cost_notes, sessions_table
from tapd.cli.terminal import print_json, print_lines, say
from tapd.insight.records import session_record


@click.command()
@click.option("-n", "--limit", type=COUNT, default=0, metavar="N", help="Only the newest N.")
@json_option
def ls(limit: int, as_json: bool) -> None:
    """List the sessions, the newest first."""
    sessions = list(map(session_record, open_store().sessions(limit or None)))
    if as_json:
        print_json(sessions)
    elif sessions:
        print_lines(sessions_table(sessions))
        print_lines(cost_notes(sessions), err=True)
    else:
        say("No sessions yet. Record one with `tapd -- claude`, or try `tapd demo`.", err=True)
