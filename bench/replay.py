"""What a replayed call takes, in a usual session and in one ten times as long.

An agent resends its history, so the time is given per megabyte sent: it must not grow.
"""

import statistics
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import click
from peers import OUT

from tapd.bench.client import Client, Route
from tapd.bench.lanes import record
from tapd.bench.processes import Server, free_port, unwind_on_signals
from tapd.bench.report import Figure, Target, publish
from tapd.bench.workloads import agent_session


def replayed(shape: str, turns: int) -> tuple[float, float]:
    """The median milliseconds for a call, and the milliseconds for each megabyte."""
    size, port = turns * 6000, free_port()
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "store")
        record(store, agent_session(shape, turns=turns, size=size))
        command = [sys.executable, "-m", "tapd", "replay", "last", f"--port={port}"]
        command += ["--target=http://provider.invalid", "--", "sleep", "3600"]
        with Server(command, port, Path(folder), {"TAPD_HOME": str(store)}):
            client, times, sent = Client(Route(port)), [], 0
            for call in agent_session(shape, turns=turns, size=size):
                times.append(client.time(call).last_ms)
                sent += len(call.body)
    return statistics.median(times), sum(times) / sent * 1e6


@click.command(help=__doc__)
@click.option("--shape", default="claude")
@click.option("--turns", default=150)
def main(shape: str, turns: int) -> None:
    unwind_on_signals()
    usual, long = replayed(shape, turns), replayed(shape, 10 * turns)
    figures = [
        Figure("A replayed call, median", "ms", {"tapd": long[0], "a tenth as long": usual[0]}),
        Figure(
            "For each megabyte sent",
            "ms",
            {"tapd": long[1], "a tenth as long": usual[1]},
            Target(Fraction(1), ("a tenth as long",)),
        ),
    ]
    sys.exit(publish(figures, OUT / "replay.json"))


if __name__ == "__main__":
    main()
