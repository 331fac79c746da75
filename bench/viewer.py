"""The viewer in a real Chromium, beside claude-tap's. Exits with 1 if tapd misses a target.

Every time in the browser runs until the frame that shows the turn has been painted.
"""

import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from functools import partial
from pathlib import Path
from random import Random

import click
import orjson
from peers import OUT, ClaudeTap, proxy_peers, versions
from playwright.sync_api import Browser, Page, sync_playwright

from tapd.bench.contenders import Setting, Tapd
from tapd.bench.lanes import record, scratch_provider
from tapd.bench.processes import Server, clean_environment, free_port, unwind_on_signals
from tapd.bench.report import Figure, Target, describe_machine, publish
from tapd.bench.timing import median_ms, turn_about
from tapd.bench.workloads import Call, agent_session
from tapd.bench.workloads.text import Library
from tapd.store.home import stored_sessions
from tapd_viewer import access

PEER = ("claude-tap",)
SHOWN = {"tapd": ".panel[data-turn]", "claude-tap": "#detail .section"}
LARGE_RESULT, LARGE_BEFORE_END = 5_000_000, 20
MOVES = 100

# Resolves with the time at which the first frame that has `selector` was painted.
PAINTED = """(selector) => new Promise((resolve) => {
  const look = () => {
    if (!document.querySelector(selector)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  };
  const observer = new MutationObserver(look);
  observer.observe(document, {subtree: true, childList: true, attributeFilter: ["data-turn"]});
  look();
})"""
# By key to a neighbour, and else by address.
MOVE = f"""async ([turn, tab]) => {{
  const began = performance.now();
  const [, session, now, open] = location.hash.split(/[/?]/);
  const key = open === tab && {{1: "j", "-1": "k"}}[turn - now];
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", {{key, bubbles: true}}));
  else location.hash = location.hash.replace(/^[^?]*/, `#/${{session}}/${{turn}}/${{tab}}`);
  return await ({PAINTED})(`.panel[data-turn="${{turn}}"]`) - began;
}}"""
LOADED = "performance.getEntriesByType('resource').reduce((n, each) => n + each.transferSize, 0)"


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--only", type=click.Choice(["export", "long"]))
@click.option("--turns", default=2000, type=click.IntRange(150), help="Of the long session.")
@click.option("--rounds", default=5, type=click.IntRange(1))
def main(only: str | None, turns: int, rounds: int) -> None:
    unwind_on_signals()
    peers = proxy_peers()
    figures: list[Figure] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        if only != "long":
            figures += export_figures(browser, ClaudeTap(peers), rounds)
        if only != "export":
            figures += long_figures(browser, turns)
        tools = f"Chromium {browser.version}, {versions(peers, *PEER)}"
    click.echo(f"{describe_machine()}; {tools}.\n")
    sys.exit(publish(figures, OUT / "viewer.json"))


def export_figures(browser: Browser, peer: ClaudeTap, rounds: int) -> list[Figure]:
    with scratch_provider(tls=False) as (scratch, provider):
        record(scratch / "store", agent_session())
        setting = Setting(scratch / "peer", free_port(), provider)
        files = {name: scratch / f"{name}.html" for name in SHOWN}
        session = peer.record(setting, agent_session())
        theirs = [*peer.command, "export", session, "-o", str(files["claude-tap"])]
        variables = clean_environment(setting.home) | peer.variables(setting)
        writers = {
            "tapd": partial(export, scratch / "store", files["tapd"]),
            "claude-tap": partial(run, theirs, variables),
        }
        written = median_ms(writers, rounds)
        sizes = {name: path.stat().st_size / 1000 for name, path in files.items()}

        def show(name: str, _: int) -> float:
            with closing(new_page(browser, offline=True)) as page:
                return first_turn_ms(page, files[name].as_uri(), SHOWN[name])

        times = turn_about({name: partial(show, name) for name in SHOWN}, range(rounds))
    shown = {name: statistics.median(values) for name, values in times.items()}
    group = "The export of 150 turns"
    return [
        Figure("size", "KB", sizes, Target(Fraction(1, 8), PEER), group),
        Figure("written in", "ms", written, Target(Fraction(1, 3), PEER), group),
        Figure("first turn shown in", "ms", shown, Target(Fraction(1, 2), PEER), group),
    ]


def long_figures(browser: Browser, turns: int) -> Iterator[Figure]:
    store, port = OUT / f"viewer-{turns}", free_port()
    if not (store / "recorded").exists():
        click.echo(f"Recording {turns:,} turns into {store}, which is kept", err=True)
        shutil.rmtree(store, ignore_errors=True)
        record(store, long_session(turns))
        (store / "recorded").touch()
    file = store / "export.html"
    written = median_ms({"tapd": partial(export, store, file)}, 1)
    yield Figure("written in", "ms", written, None, f"{turns:,} turns, exported")
    size = {"tapd": file.stat().st_size / 1000}
    yield Figure("size", "KB", size, None, f"{turns:,} turns, exported")
    yield from move_figures(browser, f"{file.as_uri()}#/last", turns, "exported")
    with Server(Tapd().view(port), port, store / "home", {"TAPD_HOME": str(store)}):
        address = access.address(port, stored_sessions(store)[0], token=access.token(store))
        yield from move_figures(browser, address, turns, "served")


def move_figures(browser: Browser, address: str, turns: int, how: str) -> Iterator[Figure]:
    group, large = f"{turns:,} turns, {how}", turns - LARGE_BEFORE_END
    walks = {
        "to the turn before": ("new", range(turns - 1, turns - MOVES, -1)),
        "to a turn far away": ("new", Random(0).sample(range(1, turns), MOVES)),
        "over the 5 MB result": ("new", [large + n % 3 - 1 for n in range(MOVES)]),
        **{
            f"in the {tab} tab": (tab, range(turns - 1, turns - MOVES // 2, -1))
            for tab in ("conversation", "diff", "raw", "context")
        },
    }
    with closing(new_page(browser, offline=how == "exported")) as page:
        first = first_turn_ms(page, address, SHOWN["tapd"])
        yield Figure("first turn shown in", "ms", {"tapd": first}, None, group)
        if how == "served":
            yield Figure(
                "loaded by then", "KB", {"tapd": page.evaluate(LOADED) / 1000}, None, group
            )
        for name, (tab, numbers) in walks.items():
            times = [page.evaluate(MOVE, [number, tab]) for number in numbers]
            p95 = statistics.quantiles(times, n=20)[-1]
            yield Figure(f"a move {name}, p95", "ms", {"tapd": p95}, Target(50), group)


def long_session(turns: int) -> Iterator[Call]:
    """From 20 turns before its end, one of its tool results is 5 MB long."""
    library, text = Library(Random(1)), ""
    while len(text) < LARGE_RESULT:
        text += library.code(20_000)[2]
    large, start = orjson.dumps(text)[1:-1], b""
    for number, call in enumerate(agent_session(turns=turns, size=turns * 4500), 1):
        if number == turns - LARGE_BEFORE_END:
            start = re.findall(rb'"tool_use_id":"\w+","type":"tool_result","content":"', call.body)[
                -1
            ]
        yield call._replace(body=call.body.replace(start, start + large)) if start else call


def export(store: Path, file: Path) -> None:
    variables = clean_environment(store / "home") | {"TAPD_HOME": str(store)}
    run([*Tapd().command, "export", "last", "--format", "html", "-o", str(file)], variables)


def run(command: list[str], variables: dict[str, str]) -> None:
    subprocess.run(command, env=variables, check=True, capture_output=True)


def new_page(browser: Browser, *, offline: bool) -> Page:
    return browser.new_page(viewport={"width": 1440, "height": 900}, offline=offline)


def first_turn_ms(page: Page, address: str, selector: str) -> float:
    page.add_init_script(f"window.shown = ({PAINTED})({selector!r})")
    page.goto(address, wait_until="commit")
    return float(page.evaluate("window.shown"))


if __name__ == "__main__":
    main()
