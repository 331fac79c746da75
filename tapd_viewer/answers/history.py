"""Answers about all sessions."""

from itertools import islice

from tapd.insight.finding import around
from tapd.llm.jsontext import JsonObject
from tapd.store.history import Store
from tapd.store.search import Hit, search
from tapd.store.spend import spend
from tapd_viewer.answers.reading import Query, number_in
from tapd_viewer.answers.session import session_view, totals_view


def sessions(store: Store, _: Query) -> JsonObject:
    return {
        "sessions": list(map(session_view, store.sessions())),
        "spend": [
            {"day": day, "model": model, "session": session, **totals_view(totals)}
            for (day, model, session), totals in spend(store, ["day", "model", "session"]).items()
        ],
    }


def hits(store: Store, query: Query) -> list[JsonObject]:
    found = islice(search(store, query.get("q", "")), number_in(query, "limit", 50))
    return [
        {
            "session": hit.turn.row.session,
            "turn": hit.turn.row.number,
            "role": hit.role,
            "tab": _tab_of(hit),
            "snippet": "".join(around(hit.text, hit.start, hit.end)),
        }
        for hit in found
    ]


def matches(store: Store, query: Query) -> list[int]:
    """The turns of one session in which the text first appears."""
    found = search(store, query.get("q", ""), query.get("session", ""))
    return sorted({hit.turn.row.number for hit in found})


def _tab_of(hit: Hit) -> str:
    """A message may have the system's role too."""
    sent = hit.turn.new_content() if hit.role == "system" else None
    return (
        "system" if sent and hit.block in sent.system else "tools" if hit.role == "tool" else "new"
    )
