import os
import sys
from dataclasses import replace

import click

from tapd.bench import report
from tapd.bench.contenders import BareRelay, Tapd
from tapd.bench.processes import unwind_on_signals
from tapd.bench.suite import Plan, latency_figures, session_figures, startup_figures
from tapd.bench.workloads import SHAPES
from tapd.cli.options import json_option


@click.command()
@click.option(
    "--mode",
    type=click.Choice(["forward", "reverse"]),
    default="forward",
    show_default=True,
    help="Forward mode has TLS on both sides; reverse mode is plain HTTP.",
)
@click.option(
    "--shape",
    type=click.Choice(list(SHAPES)),
    default="claude",
    show_default=True,
    help="The agent or API that the session imitates.",
)
@click.option("--quick", is_flag=True, help="Take fewer samples.")
@json_option
def bench(mode: str, shape: str, quick: bool, as_json: bool) -> None:
    """Measure what tapd adds on this machine.

    A scripted session goes to a provider on loopback: directly, through a relay that records
    nothing, and through tapd. It needs no key and no network, and leaves your store alone.
    """
    plan = Plan(tls=mode == "forward", shape=shape)
    plan = plan.quick() if quick else plan
    as_typed = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    contenders = [Tapd([sys.executable, *map(_from_anywhere, as_typed[1:])]), BareRelay()]
    click.echo(f"Measuring on {report.describe_machine()}…", err=True)
    unwind_on_signals()
    figures: list[report.Figure] = []
    for measure in (latency_figures, session_figures, startup_figures):
        figures += (replace(figure, target=None) for figure in measure(contenders, plan))
    click.echo(report.as_json(figures) if as_json else report.as_markdown(figures), nl=not as_json)


def _from_anywhere(argument: str) -> str:
    return os.path.abspath(argument) if os.path.isfile(argument) else argument
