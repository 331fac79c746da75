"""Exports beside claude-tap's, and the rate of imports. Exits with 1 if tapd misses a target.

Both tools record the same session. Every figure is that of a whole process.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path

import click
import orjson
from peers import OUT, ClaudeTap, proxy_peers, versions

from tapd.bench.contenders import Setting
from tapd.bench.lanes import record, scratch_provider
from tapd.bench.processes import free_port, unwind_on_signals
from tapd.bench.report import Figure, Target, describe_machine, publish
from tapd.bench.timing import median_ms
from tapd.bench.workloads import agent_session

SHARED = ["json", "markdown", "prompt-md"]
OWN = ["jsonl", "har", "trace", "otlp", "flame"]
IMPORT_RATE = Target(50, at_least=True)


class Tool:
    def __init__(self, command: list[str], **variables: object) -> None:
        self._command = command
        self._variables = os.environ | {name: str(value) for name, value in variables.items()}

    def run(self, *words: object) -> bytes:
        return subprocess.check_output([*self._command, *map(str, words)], env=self._variables)

    def export(self, session: str, name: str, path: Path) -> Path:
        self.run("export", session, "--format", name, "-o", path)
        return path


def tapd_in(store: Path) -> Tool:
    return Tool([sys.executable, "-m", "tapd"], TAPD_HOME=store)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", default=150, help="The session's length.")
@click.option("--size", default=900_000, help="Its last request, in bytes.")
@click.option("--rounds", default=3)
def main(turns: int, size: int, rounds: int) -> None:
    peers = proxy_peers()
    calls = partial(agent_session, turns=turns, size=size)
    with scratch_provider(tls=False) as (scratch, provider):
        record(scratch / "store", calls())
        peer, setting = ClaudeTap(peers), Setting(scratch / "peer", free_port(), provider)
        session = peer.record(setting, calls())
        database = setting.store / "traces.sqlite3"
        ours, theirs = tapd_in(scratch / "store"), Tool(peer.command, CLOUDTAP_DB=database)
        figures = list(export_figures(ours, theirs, session, scratch, rounds))
        sent = sum(len(call.body) for call in calls())
        sources = {
            "tapd's JSONL": scratch / "ours.jsonl",
            "HAR": scratch / "ours.har",
            "claude-tap's JSON": scratch / "theirs.json",
            "Claude Code transcript": write_transcript(
                scratch / "theirs.json", scratch / "t.jsonl"
            ),
        }
        sizes = {name: (path, path.stat().st_size) for name, path in sources.items()}
        compact = theirs.export(session, "compact", scratch / "theirs.ctap.json")
        sizes["claude-tap's store, by the requests in it"] = database, sent
        sizes["claude-tap's compact export, by the same"] = compact, sent
        figures += [import_figure(name, *each, scratch, rounds) for name, each in sizes.items()]
    click.echo(f"{describe_machine()}; {versions(peers, 'claude-tap')}.\n")
    sys.exit(publish(figures, OUT / "formats.json"))


def export_figures(
    ours: Tool, theirs: Tool, session: str, scratch: Path, rounds: int
) -> Iterator[Figure]:
    for name in SHARED + OWN:
        tasks = {"tapd": partial(ours.export, "last", name, scratch / f"ours.{name}")}
        if name in SHARED:
            tasks["claude-tap"] = partial(theirs.export, session, name, scratch / f"theirs.{name}")
        target = Target(Fraction(1, 3), ("claude-tap",)) if name in SHARED else None
        yield Figure(name, "ms", median_ms(tasks, rounds), target, "Exports")


def import_figure(name: str, path: Path, size: int, scratch: Path, rounds: int) -> Figure:
    """Into a store that has looked the model's prices up before."""
    seconds = []
    for _ in range(rounds):
        store = scratch / "target"
        shutil.copytree(
            scratch / "store", store, ignore=shutil.ignore_patterns("*.seg", "catalog*")
        )
        began = time.perf_counter()
        outcome = orjson.loads(tapd_in(store).run("import", "--json", path))
        seconds.append(time.perf_counter() - began)
        assert outcome["turns"] and not outcome["known"] + outcome["problems"], outcome
        shutil.rmtree(store)
    rate = size / 1e6 / statistics.median(seconds)
    return Figure(name, "MB/s", {"tapd": rate}, IMPORT_RATE, "Imports")


def write_transcript(export: Path, path: Path, repeats: int = 20) -> Path:
    """The session as Claude Code would keep it, several times over with compactions between."""
    last = orjson.loads(export.read_bytes())[-1]
    with path.open("wb") as out:
        for repeat in range(repeats):
            rows = [{"type": "system", "subtype": "compact_boundary"}]
            for number, message in enumerate(last["messages"]):
                if message["role"] == "assistant":
                    facts = {"model": last["model"], "usage": last["response"]["usage"]}
                    message = message | facts | {"id": f"msg_{repeat}_{number}"}
                rows.append({"type": message["role"], "message": message})
            for number, row in enumerate(rows):
                row |= {"uuid": f"{repeat}-{number}", "timestamp": last["timestamp"]}
                text = orjson.dumps(row | {"sessionId": "bench"}, option=orjson.OPT_APPEND_NEWLINE)
                out.write(text.replace(b'"content":"', b'"content":"%d ' % repeat))
    return path


if __name__ == "__main__":
    unwind_on_signals()
    main()
