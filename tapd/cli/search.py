"""`tapd search`: full text over all history."""

from collections.abc import Iterator
from itertools import islice

import click

from tapd.cli.arguments import SESSION, open_store
from tapd.cli.cells import local_time
from tapd.cli.options import COUNT, json_option
from tapd.cli.terminal import Line, Styled, print_json, print_lines, progress, say
from tapd.insight.finding import Found, find

_PLACES = {"tool": "tool definition", "tool_call": "tool call", "tool_result": "tool result"}


# No short options, so that text may start with a dash.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("text", nargs=-1, required=True)
@click.option("--session", type=SESSION, help="Only this session.")
@click.option(
    "--limit", type=COUNT, default=20, metavar="N", help="At most N hits (20); 0 for all."
)
@json_option
def search(text: tuple[str, ...], session: str | None, limit: int, as_json: bool) -> None:
    """Find where a text first appeared in prompts, replies or tools.

    All the words must be there, in any case; those in double quotes must stand together.

    \b
      tapd search parse_args src/cli.py
      tapd search '"connection refused"' --session last
    """
    store = open_store()
    with progress("Texts read") as shown:
        found = find(store, " ".join(text), store.resolve(session) if session else None, shown)
        hits = []
        for hit in islice(found, limit or None):
            hits.append(hit)
            if not as_json:  # at once, since the next may be far back
                shown.clear()
                print_lines(_lines(hit))
        has_more = next(found, None) is not None
    if as_json:
        print_json(hits)
    if has_more:
        say(Styled("There are earlier hits. --limit 0 gives all.", "dim"), err=True)
    elif not (hits or as_json):
        say("Nothing found.", err=True)


def _lines(hit: Found) -> Iterator[Line]:
    place = _PLACES.get(hit["kind"], "thinking" if hit["kind"] == "thinking" else hit["role"])
    name = f"{hit['session']}:{hit['turn']}"
    yield [Styled(name, "yellow"), Styled(f"  {local_time(hit['timestamp'])}  {place}", "dim")]
    snippet, (start, end) = hit["snippet"], hit["match"]
    yield [f"  {snippet[:start]}", Styled(snippet[start:end], "bold red"), snippet[end:]]
