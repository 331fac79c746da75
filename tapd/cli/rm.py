"""`tapd rm`: delete sessions."""

import sys
import time
from collections.abc import Iterator

import click

from tapd import units
from tapd.cli.arguments import SESSION, open_store
from tapd.cli.cells import local_time
from tapd.cli.options import json_option
from tapd.cli.terminal import Line, Styled, print_json, print_lines, progress, say, table
from tapd.errors import TapdError
from tapd.insight.records import session_record, timestamp
from tapd.store import pruning
from tapd.store.history import Store
from tapd.store.home import store_size
from tapd.store.rows import SessionRow

yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Only say what would go.")


@click.command()
@click.argument("names", metavar="SESSION...", type=SESSION, nargs=-1, required=True)
@yes_option
@dry_run_option
@json_option
def rm(names: tuple[str, ...], yes: bool, dry_run: bool, as_json: bool) -> None:
    """Delete sessions, with their part of the search index."""
    store = open_store()
    ids = dict.fromkeys(map(store.resolve, names))
    rows = [row for session_id in ids for row in store.sessions(only=session_id)]
    idle = [row for row in rows if not row.running]
    delete(store, idle, yes=yes, dry_run=dry_run, as_json=as_json)
    if running := ", ".join(row.id for row in rows if row.running):
        raise TapdError(f"{running} is still being recorded, and was left alone: end it first")


def delete(
    store: Store, rows: list[SessionRow], *, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Say what will go, ask if there is someone to ask, and delete it."""
    size, freed = store_size(store.root), 0
    if rows:
        _announce(rows, err=as_json)
    if rows and not dry_run:
        if sys.stdin.isatty() and not yes:
            question = f"Delete {units.counted(len(rows), 'session')} for good?"
            click.confirm(question, abort=True, err=True)
        deleted = _delete_with_progress(store, [row.id for row in rows])
        rows, freed = [row for row in rows if row.id in deleted], size - store_size(store.root)
    count = units.counted(len(rows), "session")
    if as_json:
        gone = list(map(session_record, rows))
        print_json({"sessions": gone, "dry_run": dry_run, "freed_bytes": max(0, freed)})
    elif not rows:
        say("Nothing to delete.", err=True)
    else:
        done = f"Deleted {count}, which freed {units.size(max(0, freed))}."
        say(f"{count} would be deleted." if dry_run else done, err=True)


def _delete_with_progress(store: Store, session_ids: list[str]) -> set[str]:
    """The files go at once. The wait is for the search index, which cannot say how far it is."""
    start = time.monotonic()
    with progress("Clearing the search index, seconds") as shown:
        store.catalog.db.set_progress_handler(lambda: shown(int(time.monotonic() - start)), 100_000)
        return set(pruning.delete(store, session_ids))


def _announce(rows: list[SessionRow], *, err: bool) -> None:
    lines: Iterator[Line] = (
        [
            Styled(row.id, "yellow"),
            local_time(timestamp(row.updated)),
            row.client,
            f"{row.totals.turns:,}",
            units.size(row.size),
            row.prompt,
        ]
        for row in rows
    )
    heads = ["id", "last call", "?client", ">turns", ">size", "~prompt"]
    print_lines(table(heads, lines, err=err), err=err)
