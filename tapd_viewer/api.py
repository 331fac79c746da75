"""Answers the page's questions from the store, and carries out its exports and deletions."""

import io
from pathlib import Path

from tapd.errors import TapdError
from tapd.formats.exports import FORMATS, write_session
from tapd.llm.jsontext import Json, dumps
from tapd.store import home, pruning
from tapd.store.history import Store
from tapd_viewer.answers import history
from tapd_viewer.answers.reading import Query, Reading, number_in
from tapd_viewer.export import write_html
from tapd_viewer.questions import OF_SESSION, SERVED_OF_TURN

_CLIP = 12_000  # characters of a block that are sent before the rest is asked for
_OPEN_SESSIONS = 3
_OF_HISTORY = {"sessions": history.sessions, "hits": history.hits, "matches": history.matches}


class Desk:
    """It keeps the latest sessions open, as decoding one anew is slow."""

    def __init__(self, root: Path) -> None:
        self.store = Store(root)
        self._readings: dict[str, Reading] = {}

    def answer(self, name: str, query: Query) -> bytes:
        return dumps(self._answer(name, query))

    def delete(self, session_ids: list[str]) -> list[str]:
        known = set(self.store.session_ids())
        return pruning.delete(self.store, filter(known.__contains__, session_ids))

    def export(self, name: str, form: str) -> tuple[str, bytes]:
        """A file's name and content."""
        if form not in FORMATS:
            raise TapdError(f"there is no format {form!r}: the formats are {', '.join(FORMATS)}")
        session, out = self.store.session(name), io.BytesIO()
        if form == "html":
            write_html(self.store, session, out)
        else:
            write_session(form, session, out)
        return f"tapd-{session.id}{FORMATS[form].endings[0]}", out.getvalue()

    def close_deleted(self) -> None:
        """A file that is open takes its space even when deleted."""
        for name, reading in list(self._readings.items()):
            if not home.segment_path(self.store.root, name).exists():
                reading.session.shelf.segment.close()
                del self._readings[name]

    def reading(self, name: str) -> Reading:
        name = self.store.resolve(name)
        reading = self._readings.pop(name, None)
        self._readings[name] = reading or Reading(self.store, self.store.session(name), clip=_CLIP)
        if len(self._readings) > _OPEN_SESSIONS:
            del self._readings[next(iter(self._readings))]
        return self._readings[name]

    def _answer(self, name: str, query: Query) -> Json:
        if name in _OF_HISTORY:
            return _OF_HISTORY[name](self.store, query)
        if name not in OF_SESSION and name not in SERVED_OF_TURN:
            raise TapdError(f"the viewer has no answer to {name!r}")
        reading = self.reading(query.get("session", ""))
        if name in OF_SESSION:
            return OF_SESSION[name](reading, query)
        return SERVED_OF_TURN[name](reading, reading.turn(number_in(query, "turn")), query)
