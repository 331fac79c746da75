"""tapd beside claude-tap, mitmproxy and a bare relay. Exits with 1 if tapd misses a target.

docs/performance.md describes the method.
"""

import itertools
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
from peers import OUT, ClaudeTap, Mitmproxy, proxy_peers, versions

from tapd.bench.contenders import BareRelay, Contender, Tapd
from tapd.bench.processes import unwind_on_signals
from tapd.bench.report import Figure, describe_machine, publish
from tapd.bench.suite import Plan, latency_figures, session_figures, startup_figures
from tapd.bench.workloads import SHAPES
from tapd.errors import TapdError

MODES = ["reverse", "forward"]
PARTS = ["latency", "session", "startup"]
NAMES = ["tapd", "bare relay", "claude-tap", "mitmproxy"]
COUNT = click.IntRange(min=2)
PATH = click.Path(path_type=Path)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--quick", is_flag=True, help="Fewer samples, and no targets but those for time.")
@click.option("--mode", "modes", multiple=True, default=MODES, type=click.Choice(MODES))
@click.option("--only", "parts", multiple=True, default=PARTS, type=click.Choice(PARTS))
@click.option("--without", multiple=True, type=click.Choice(NAMES), help="Leave one out.")
@click.option("--viewer", is_flag=True, help="Run tapd's and claude-tap's viewers too.")
@click.option("--shape", default=Plan.shape, type=click.Choice(list(SHAPES)))
@click.option("--turns", default=Plan.turns, type=COUNT, help="The session's length.")
@click.option("--size", default=Plan.size, type=COUNT, help="Its last request, in bytes.")
@click.option("--images", default=0, type=click.IntRange(min=0), help="Screenshots in it.")
@click.option(
    "--peers", type=PATH, help="A venv's bin folder that has both; else they are fetched."
)
@click.option("--json", "json_path", default=OUT / "proxy.json", type=PATH, show_default=False)
def main(
    quick: bool,
    modes: list[str],
    parts: list[str],
    without: list[str],
    peers: Path | None,
    json_path: Path,
    **session: Any,
) -> None:
    plan = Plan(**session)
    others = tuple(shape for shape in SHAPES if shape != plan.shape)
    plan = plan.quick() if quick else replace(plan, other_shapes=others)
    folder = proxy_peers(peers)
    installed = Tapd([str(Path(sysconfig.get_path("scripts"), "tapd"))])
    everyone = [installed, BareRelay(), ClaudeTap(folder), Mitmproxy(folder)]
    contenders = [each for each in everyone if each.name not in without]
    zipapp = build_zipapp() if "startup" in parts and installed in contenders else None
    measures: dict[str, Callable[[Sequence[Contender], Plan], Iterator[Figure]]] = {
        "latency": latency_figures,
        "session": session_figures,
        "startup": partial(startup_figures, zipapp=zipapp),
    }
    figures: list[Figure] = []
    for mode, part in itertools.product(modes, parts):
        click.echo(f"Measuring: {mode}, {part}", err=True)
        figures += measures[part](contenders, replace(plan, tls=mode == "forward"))
    click.echo(f"{describe_machine()}; {versions(folder, 'claude-tap', 'mitmproxy')}.\n")
    sys.exit(publish(figures, json_path))


def build_zipapp() -> Tapd:
    build, zipapp = OUT.parents[1] / "zipapp/build.py", OUT / "tapd.pyz"
    subprocess.run([sys.executable, build, "-o", zipapp], check=True, stdout=sys.stderr)
    return Tapd([sys.executable, str(zipapp)])


if __name__ == "__main__":
    unwind_on_signals()
    try:
        main()
    except TapdError as error:
        click.echo(f"bench/proxy.py: {error}", err=True)
        sys.exit(2)
