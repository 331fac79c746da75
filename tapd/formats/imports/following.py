"""Records Cursor while it runs, from the transcripts that it writes."""

from collections.abc import Callable, Iterator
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

Stamps = dict[Path, tuple[float, int]]  # the time and size of each transcript


class Follower:
    """Takes what has been added to the transcripts since `before`, into the one session `trace`."""

    def __init__(
        self, root: Path, trace: Trace, model: str, look: Callable[[], Stamps], before: Stamps
    ) -> None:
        self._root, self._trace, self._model, self._look = root, trace, model, look
        self._stamps = before.copy()
        self._earlier = {path: size for path, (_, size) in before.items()}
        self._stopped = Event()
        self._problems: dict[Path | None, list[str]] = {}
        self._reading: Path | None = None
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
        for path, stamp in sorted(
            self._look().items(), key=lambda each: SUBAGENTS in each[0].parts
        ):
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
