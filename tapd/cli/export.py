"""`tapd export`: sessions in the formats of other tools."""

import codecs
import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import click

from tapd.cli.arguments import SESSION, open_store
from tapd.cli.terminal import progress, safe, say
from tapd.formats.exports import FORMATS, format_for, write_export
from tapd.formats.files import replacing
from tapd.store.history import Store
from tapd.units import counted


@click.command()
@click.argument("session", type=SESSION, required=False)
@click.option("--all", "everything", is_flag=True, help="Every session, the oldest first.")
@click.option(
    "-f",
    "--format",
    "name",
    type=click.Choice(sorted(FORMATS), case_sensitive=False),
    help="By default the one that the file's name asks for, else jsonl.",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("-o", "--output", metavar="FILE", default="-", help="Write here, not to stdout.")
@click.option("--endpoint", metavar="URL", help="Send the spans to this OTLP/HTTP receiver.")
@click.option("--content", is_flag=True, help="Put prompts and replies into trace and otlp too.")
@click.option("--session-id", hidden=True)  # claude-tap's spelling
def export(
    session: str | None,
    everything: bool,
    name: str | None,
    as_json: bool,
    output: str,
    endpoint: str | None,
    content: bool,
    session_id: str | None,
) -> None:
    """Write a session out, for a person or for another tool.

    \b
      tapd export last -o run.html
      tapd export last | jq .usage
      tapd export --all --format trace -o calls.jsonl
    """
    from tapd.formats.exports.job import Export

    name = name or ("otlp" if endpoint else "json" if as_json else format_for(Path(output).name))
    session = session or session_id
    if bool(session) == everything:
        raise click.UsageError("name a session, such as `last`, or give --all")
    if everything and not FORMATS[name].takes_many:
        raise click.UsageError(f"{name} holds one session: name it, such as `last`")
    if endpoint and (name != "otlp" or output != "-"):
        raise click.UsageError("--endpoint goes with --format otlp, and without -o")

    store = open_store()
    ids = [store.resolve(session)] if session else store.session_ids()[::-1]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # leave no draft
    if name == "html":
        return _write_page(store, ids[0], output)
    with progress("Turns exported") as shown:
        job = Export(map(store.session, ids), content=content)
        if endpoint or output != "-" or not sys.stdout.isatty():
            job.progress = shown
        if not endpoint:
            with _opened(output) as out:
                return write_export(name, job, out)
        from tapd.formats.exports import otlp, receiver

        receiver.send(otlp.write(job), endpoint)
        job.check()
    return say(f"Sent {counted(job.done, 'turn')}.", err=True)


def _write_page(store: Store, session_id: str, output: str) -> None:
    from tapd_viewer.export import write_html

    is_unnamed = output == "-" and sys.stdout.isatty()
    with _opened(f"{session_id}.html" if is_unnamed else output) as out:
        write_html(store, store.session(session_id), out)
    if is_unnamed:
        say(f"Wrote {session_id}.html", err=True)


@contextmanager
def _opened(output: str) -> Iterator[BinaryIO]:
    if output != "-":
        with replacing(Path(output).expanduser()) as out:
            yield out
    else:
        yield cast(BinaryIO, _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer
        sys.stdout.flush()


class _Terminal(io.RawIOBase):
    """Keeps recorded escape codes from being obeyed."""

    def write(self, data: Any) -> int:
        return sys.stdout.write(safe(codecs.decode(data, errors="replace")))
