"""Records an agent that cannot be read on the wire, from the transcripts that it writes."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tapd.agents.model import Invocation


class Transcripts:
    """Made before the command starts, so that what they hold by then is not taken for its work."""

    def __init__(self, call: Invocation) -> None:
        self._folder = call.path(call.agent.transcripts)
        project = next((call.path(name) for _, name in call.options("--workspace")), call.folder)
        self._project = _letters(str(project.resolve()))
        self._model = next((name for _, name in call.options("--model") if name != "auto"), "")
        self._before = self._stamps()

    def follow(self, root: Path, session_id: str, about: dict[str, Any]) -> Callable[[], list[str]]:
        """Returns what to call at the end: it waits until all is stored, and gives the problems."""
        from tapd.formats.imports.following import Follower
        from tapd.formats.imports.found import Trace

        trace = Trace(session_id, about | {"mode": "transcript"})
        return Follower(root, trace, self._model, self._stamps, self._before).finish

    def _stamps(self) -> dict[Path, tuple[float, int]]:
        """Each one's time and size. The editor may be at work in other projects meanwhile."""
        projects = list(self._folder.glob("*"))
        stamps = {}
        for project in [p for p in projects if _letters(p.name) == self._project] or projects:
            for path in project.glob("agent-transcripts/**/*.jsonl"):
                with suppress(OSError):
                    status = path.stat()
                    stamps[path] = status.st_mtime, status.st_size
        return stamps


def _letters(name: str) -> str:
    """A project's folder is named after its path, with dashes for all but these."""
    return re.sub(r"[^A-Za-z0-9]", "", name)
