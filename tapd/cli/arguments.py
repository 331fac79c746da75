"""The sessions and turns that commands are given, and the store that has them."""

from contextlib import closing, suppress
from typing import TYPE_CHECKING

import click

from tapd.cli.terminal import one_line, progress
from tapd.errors import TapdError
from tapd.store.history import Store

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_MOST_OFFERED = 50


class _SessionName(click.types.StringParamType):
    """A session, or with `:N` one of its turns. The store resolves it; this only completes it."""

    name = "session"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        offers = {"last": "the newest session"}
        with suppress(TapdError, OSError), closing(Store()) as store:
            name, colon, _ = incomplete.partition(":")
            if colon:
                turns = store.session(name).rows()
                offers = {f"{name}:{row.number}": row.prompt or row.summary for row in turns}
            for session_id in store.session_ids(incomplete)[:_MOST_OFFERED]:
                offers |= {row.id: row.prompt for row in store.sessions(only=session_id)}
        return [
            CompletionItem(value, help=one_line(text[:60]) or None)
            for value, text in offers.items()
            if value.startswith(incomplete)
        ]


SESSION = _SessionName()


def open_store() -> Store:
    """The store, until the command ends."""
    with progress("Indexing sessions") as shown:
        return click.get_current_context().with_resource(closing(Store(on_progress=shown)))
