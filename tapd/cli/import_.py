"""`tapd import`: other tools' traces, and agents' own transcripts."""

import fcntl
import gc
import os
import shlex
import sys
from contextlib import closing
from pathlib import Path

import click

from tapd.cli.options import json_option
from tapd.cli.terminal import Progress, one_line, print_json, progress, say
from tapd.errors import TapdError
from tapd.store.home import store_root
from tapd.units import counted

_PROBLEMS_SHOWN = 50


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("-y", "--yes", is_flag=True, help="Without PATHS, import the usual places unasked.")
@json_option
def import_(paths: tuple[Path, ...], yes: bool, as_json: bool) -> None:
    """Read traces and transcripts, from files or whole folders.

    \b
      tapd import                  offer what claude-tap and your agents have kept
      tapd import run.har          also claude-tap's files, and tapd's own JSONL
      tapd import ~/.claude/projects

    Secrets are masked, and importing twice adds nothing.
    """
    from tapd.formats.imports.finding import find
    from tapd.formats.imports.importer import Importer
    from tapd.formats.imports.source import Source

    chosen = [path.expanduser() for path in paths] or _offered(yes)
    root = store_root()
    gc.freeze()
    with progress("Megabytes imported") as shown, (root / "import.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two at once would each take the other's calls for new
        watcher = _Watcher(shown)
        files = find(chosen, watcher.report)
        unusable, watcher.total = watcher.count, sum(file.size for file in files)
        with closing(Importer(root)) as importer:
            for file in files:
                importer.take(file.format.read(Source(file.path, watcher)), file.format.name)

    for note in importer.notes:
        say(f"tapd: {note}", err=True)
    turns, known = importer.added.total(), importer.repeated
    if as_json:
        counts = {"files": len(files), "turns": turns, "known": known, "problems": watcher.count}
        print_json(counts | {"sessions": list(importer.added)})
    elif files:
        say(_outcome(turns, list(importer.added), known, watcher.count - unusable))
    sys.exit(1 if unusable or (watcher.count and not turns + known) else 0)


def _outcome(turns: int, sessions: list[str], known: int, damaged: int) -> str:
    where = f"session {sessions[0]}" if len(sessions) == 1 else counted(len(sessions), "session")
    parts = [f"Imported {counted(turns, 'turn')} into {where}" if turns else "Nothing new"]
    parts += [f"{counted(known, 'call')} already in the store"] * bool(known)
    parts += [f"{counted(damaged, 'damaged record')} left out"] * bool(damaged)
    return f"{'; '.join(parts)}."


def _offered(yes: bool) -> list[Path]:
    from tapd.formats.imports.finding import default_places, find

    places = {
        name: path
        for name, path in default_places(os.environ).items()
        if find([path], lambda _: None)
    }
    if not places:
        raise TapdError("found no history of claude-tap, Claude Code, Codex or Cursor: name a file")
    if yes:
        return list(places.values())
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        found = shlex.join(map(str, places.values()))
        raise TapdError(f"give --yes to import these, or name the ones you want: {found}")
    return [
        path
        for name, path in places.items()
        if click.confirm(one_line(f"Import {name} from {path}?"), default=True, err=True)
    ]


class _Watcher:
    def __init__(self, shown: Progress) -> None:
        self._shown = shown
        self._done = self.total = self.count = 0

    def advance(self, size: int) -> None:
        self._done += size
        self._shown(min(self._done, self.total) // 10**6, self.total // 10**6)

    def report(self, problem: str) -> None:
        self.count += 1
        if self.count <= _PROBLEMS_SHOWN:
            self._shown.clear()
            say(one_line(f"tapd: {problem}"), err=True)
        elif self.count == _PROBLEMS_SHOWN + 1:
            say("tapd: further problems are only counted", err=True)
