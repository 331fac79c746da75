"""Records Cursor while it runs, from the transcripts that it writes."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from threading import Event, Thread

from tapd.errors import TapdError
from tapd.formats.imports import cursor
from tapd.formats.imports.found import Found, Trace
from tapd.formats.imports.importer import Importer
from tapd.formats.imports.source import Source
from tapd.formats.imports.transcripts import SUBAGENTS

POLL = 0.25  # seconds

_HEAD_START = 2.0  # seconds that the agent may have had before it is followed


class Follower:
    """Takes what is added to the transcripts of `project`, into the one session `trace`."""

    def __init__(self, root: Path, trace: Trace, folder: Path, project: Path, model: str) -> None:
        self._root, self._trace, self._folder, self._model = root, trace, folder, model
        self._project = _letters(project)
        self._stopped = Event()
        self._problems: dict[Path | None, list[str]] = {}
        self._reading: Path | None = None
        began = time.time() - _HEAD_START
        self._stamps = {path: stamp for path, stamp in self._transcripts() if stamp[0] < began}
        self._earlier = {path: size for path, (_, size) in self._stamps.items()}
        self._thread = Thread(target=self._follow, daemon=True)
        self._thread.start()

    def finish(self) -> list[str]:
        """Returns once all that was written is stored, with the problems to report."""
        self._stopped.set()
        self._thread.join()
        return [problem for listed in self._problems.values() for problem in listed]

    def advance(self, size: int) -> None:
        pass

    def report(self, problem: str) -> None:
        self._problems[self._reading].append(problem)

    def _follow(self) -> None:
        try:
            with closing(Importer(self._root)) as importer:
                is_last = False
                while not is_last:
                    is_last = self._stopped.wait(POLL)
                    importer.take(self._new_calls(), "Cursor transcript")
        except (TapdError, OSError) as error:
            self._problems[None] = [f"Cursor's transcripts were not all recorded: {error}"]

    def _new_calls(self) -> Iterator[Found]:
        """A file is read from its start whenever it changes, since Cursor may write it anew."""
        for path, stamp in self._transcripts():
            if self._stamps.get(path) == stamp:
                continue
            self._stamps[path] = stamp
            if stamp[1] < self._earlier.get(path, 0):
                del self._earlier[path]
            self._reading, self._problems[path] = path, []  # a line may have been half written
            source = Source(path, self)
            with suppress(FileNotFoundError):
                for found in cursor.read_file(source, self._model):
                    if source.offset > self._earlier.get(path, 0) + 1:  # and its line end
                        found.trace = self._trace
                        yield found

    def _transcripts(self) -> Iterator[tuple[Path, tuple[float, int]]]:
        """With their times and sizes. The editor may be at work in other projects."""
        projects = list(self._folder.glob("*"))
        own = [each for each in projects if _letters(each.name) == self._project]
        for project in own or projects:
            paths = (project / cursor.FOLDER).rglob("*.jsonl")
            for path in sorted(paths, key=lambda path: (SUBAGENTS in path.parts, path)):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    yield path, (status.st_mtime, status.st_size)


def _letters(path: Path | str) -> str:
    """A project's folder is named after its path, with dashes for the rest."""
    return re.sub(r"[^A-Za-z0-9]", "", str(path))
