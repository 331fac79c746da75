"""`tapd prune`: delete sessions by age or size."""

import click

from tapd.cli.arguments import open_store
from tapd.cli.options import json_option
from tapd.cli.rm import delete, dry_run_option, yes_option
from tapd.errors import TapdError
from tapd.insight.quantities import read_size, read_time
from tapd.store import pruning


@click.command()
@click.option("--older-than", metavar="AGE", help="Idle for this long (30d), or since a date.")
@click.option("--max-size", metavar="SIZE", help="Until the store is this small (500MB).")
@yes_option
@dry_run_option
@json_option
def prune(
    older_than: str | None, max_size: str | None, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Delete the sessions that have been idle longest. Running ones stay.

    \b
      tapd prune --older-than 30d
      tapd prune --max-size 500MB --dry-run
    """
    if older_than is None and max_size is None:
        raise TapdError("say what to delete: --older-than 30d, or --max-size 500MB")
    before = None if older_than is None else read_time(older_than)
    size = None if max_size is None else read_size(max_size)
    store = open_store()
    rows = pruning.choose(store, before=before, max_size=size)
    delete(store, rows, yes=yes, dry_run=dry_run, as_json=as_json)
