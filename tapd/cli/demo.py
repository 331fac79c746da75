"""`tapd demo`"""

import os
from collections.abc import Coroutine
from contextlib import closing, suppress
from pathlib import Path

import click

from tapd.cli.options import PORT
from tapd.cli.terminal import Styled, print_lines, say

_HURRIED = 0.02  # of the lifelike waits, when nobody watches


@click.command()
@click.option("--no-viewer", is_flag=True, help="Print the session as `tapd show` does, and exit.")
@click.option("--no-open", is_flag=True, help="Serve the viewer, but open no browser tab.")
@click.option("--port", type=PORT, metavar="N", help="The viewer's port.")
def demo(no_viewer: bool, no_open: bool, port: int | None) -> None:
    """Watch a scripted agent being recorded. Needs no key and no network.

    The recording is deleted afterwards. With no terminal and no options, it is printed.
    """
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="tapd-demo-") as folder:
        if no_viewer or not (os.isatty(1) or no_open or port is not None):
            _until_signalled(_print(Path(folder)))
        else:
            _until_signalled(_serve(Path(folder), port, opens=not no_open))


async def _print(root: Path) -> None:
    from tapd.cli.show import session_lines
    from tapd.insight.details import session_details
    from tapd.store.history import Store
    from tapd.store.home import new_session_id

    await _perform(root, session_id := new_session_id(), _HURRIED)
    with closing(Store(root)) as store:
        print_lines(session_lines(session_details(store.session(session_id))))
    say(err=True)
    say("That was a script, and is not kept. Record your own agent: tapd -- claude", err=True)


async def _serve(root: Path, port: int | None, *, opens: bool) -> None:
    import asyncio

    from tapd.store.home import new_session_id
    from tapd_viewer import server, shared

    # Not the usual port, where tabs on the user's own history would find the wrong viewer.
    post, session_id = shared.claim(root, port or 0), new_session_id()
    click.echo(post.url(session_id))
    say("A scripted agent is fixing a bug. Watch it at that address; Ctrl+C ends it.", err=True)
    if opens:
        shared.open_tab(post, session_id)
    viewer = asyncio.create_task(server.run(post))
    try:
        await _perform(root, session_id, 1.0)
        say("It is done. Look for its sub-agent, its cache miss and the key it leaked.", err=True)
        say("Then record your own agent: ", Styled("tapd -- claude", "bold"), err=True)
        await viewer
    finally:
        viewer.cancel()
        await asyncio.wait([viewer])


async def _perform(root: Path, session_id: str, slowness: float) -> None:
    from tapd.playback.demo.stage import perform

    for problem in await perform(root, session_id, slowness):
        say(Styled(f"tapd: {problem}", "yellow"), err=True)


def _until_signalled(work: Coroutine[None, None, None]) -> None:
    """A signal only cancels `work`, so that the store is still removed."""
    import asyncio
    import signal

    import uvloop

    async def run() -> None:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: task.cancelling() or task.cancel()
            )
        with suppress(asyncio.CancelledError):
            await task

    uvloop.run(run())
