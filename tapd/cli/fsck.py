"""`tapd fsck`: verify the segments, and build the catalog again from them."""

import sys
from contextlib import closing, suppress

import click

from tapd.cli.options import json_option
from tapd.cli.terminal import Styled, print_json, progress, say
from tapd.errors import TapdError
from tapd.store.history import Store
from tapd.units import counted


@click.command()
@json_option
def fsck(as_json: bool) -> None:
    """Verify the store, and rebuild its catalog.

    Names each turn that damage has cost, and then exits with 1. No recording is changed.
    """
    from tapd.store.checking import check

    with progress("Indexing sessions") as shown:
        store = Store(on_progress=shown)
        known = {row.id: row.totals.turns for row in store.sessions()}
        store.rebuild_catalog()
    verdicts = []
    with closing(store), progress("Verifying sessions") as shown:
        session_ids = store.session_ids()
        for done, session_id in enumerate(session_ids):
            shown(done, len(session_ids))
            with suppress(TapdError):  # deleted meanwhile
                verdicts.append(check(store.session(session_id), known.get(session_id, 0)))

    faulty = [verdict for verdict in verdicts if verdict.damaged_bytes or verdict.lost_turns]
    turns = sum(verdict.whole_turns for verdict in verdicts)
    if as_json:
        damage = [verdict._asdict() for verdict in faulty]
        print_json({"sessions": len(verdicts), "whole_turns": turns, "damage": damage})
    else:
        for session_id, _, lost, stretches in faulty:
            where = ", ".join(f"{start}-{end}" for start, end in stretches)
            harm = f"bytes {where} are damaged" if where else "its end is missing"
            say(Styled(f"session {session_id}: {harm}", "red"))
            names = " ".join(f"{session_id}:{number}" for number in lost)
            say(f"  cannot be read whole: {names}" if lost else "  no turn is known to be lost")
        whole = f"{counted(turns, 'turn')} in {counted(len(verdicts), 'session')}"
        say(f"{whole} read back whole. The catalog is rebuilt.")
    sys.exit(1 if faulty else 0)
