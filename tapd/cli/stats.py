"""`tapd stats`: tokens, cost, speed and errors."""

from collections.abc import Iterator
from typing import Any, get_args

import click

from tapd import units
from tapd.cli import cells
from tapd.cli.arguments import open_store
from tapd.cli.options import json_option
from tapd.cli.terminal import Line, Styled, print_csv, print_json, print_lines, say, table
from tapd.errors import TapdError
from tapd.insight.quantities import read_time
from tapd.insight.quota import Quota
from tapd.insight.stats import statistics
from tapd.store.spend import Group

_HEADS = [">turns", ">in", ">cached", ">out", ">cost", "??>first token", ">errors", "?>retries"]


@click.command()
@click.option(
    "--by",
    type=click.Choice(get_args(Group), case_sensitive=False),
    multiple=True,
    default=["day"],
    help="What to group by; repeatable. Days are local.",
)
@click.option("--since", metavar="WHEN", help="A date, a date and time, or an age such as 7d.")
@click.option("--until", metavar="WHEN", help="The same; a date includes its whole day.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
def stats(
    by: list[Group], since: str | None, until: str | None, as_csv: bool, as_json: bool
) -> None:
    """Sum up tokens, cost, speed and errors, and show the latest quota.

    \b
      tapd stats --since 7d
      tapd stats --by project --by model --csv
    """
    start = None if since is None else read_time(since)
    end = None if until is None else read_time(until, end=True)
    if start is not None and end is not None and start >= end:
        raise TapdError(f"--since {since} is not before --until {until}: swap them")
    found = statistics(open_store(), by, start, end)
    if as_json:
        print_json(found)
    elif as_csv:
        heads = [*found["by"], *_flat(found["total"])]
        print_csv(heads, ([row[head] for head in heads] for row in map(_flat, found["rows"])))
    elif found["rows"]:
        print_lines(_lines(found))
    else:
        say("No turns in that time." if since or until else "No turns recorded yet.", err=True)


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    rest = {name: value for name, value in row.items() if name != "usage"}
    return {"turns": row["turns"], **row["usage"], **rest}


def _lines(found: dict[str, Any]) -> Iterator[Line]:
    by = found["by"]
    rows: list[Line] = [
        [*(row[name] or units.UNKNOWN for name in by), *_numbers(row)] for row in found["rows"]
    ]
    if len(rows) > 1:
        total = ["total", *[""] * (len(by) - 1), *_numbers(found["total"])]
        rows.append([Styled(text, "bold") for text in total])
    yield from table([*(f"~{name}" for name in by), *_HEADS], rows)
    yield from cells.cost_notes([found["total"]])
    if found["quota"]:
        yield from cells.heading("Latest quota")
        heads = ["host", "limit", ">used", ">left", "resets", "?as of"]
        yield from table(heads, map(_quota_cells, found["quota"]))


def _numbers(row: dict[str, Any]) -> list[str]:
    return [
        f"{row['turns']:,}",
        *cells.usage_cells(row["usage"]),
        cells.total_cost(row),
        units.duration(row["mean_ttft_ms"]),
        f"{row['errors']:,}",
        f"{row['retries']:,}",
    ]


def _quota_cells(quota: Quota) -> Line:
    return [
        quota["host"],
        quota["name"],
        Styled(units.percent(quota["used"]), "red" if (quota["used"] or 0) >= 0.9 else ""),
        units.tokens(quota["remaining"]),
        cells.local_time(quota["resets"]) if quota["resets"] else units.UNKNOWN,
        cells.local_time(quota["as_of"]),
    ]
