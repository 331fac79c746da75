"""`tapd view`"""

import click

from tapd.cli.arguments import SESSION, open_store
from tapd.cli.options import PORT, no_open_option
from tapd.store.home import store_root
from tapd_viewer import shared


@click.command()
@click.argument("session", type=SESSION, required=False)
@click.option("--port", type=PORT, metavar="N", help="Default: the same as last time.")
@no_open_option
@click.option("--stop", is_flag=True, help="End the viewer that runs of tapd share.")
def view(session: str | None, port: int | None, no_open: bool, stop: bool) -> None:
    """Read sessions in a browser, live or past.

    \b
      tapd view           all sessions
      tapd view last      the newest
      tapd view last:7    its seventh turn
    """
    root = store_root()
    if stop:
        stopped = shared.stop_viewer(root)
        click.echo("The viewer has stopped." if stopped else "No viewer is running.", err=True)
        return
    store = open_store()
    if session and ":" in session:
        session = store.turn(session).row.name.replace(":", "/")
    elif session:
        session = store.resolve(session)
    store.close()

    from tapd_viewer.server import serve

    post = shared.claim(root, port)
    click.echo(post.url(session))
    click.echo("The viewer is running. Ctrl+C ends it.", err=True)
    if not no_open:
        shared.open_tab(post, session)
    serve(post)
