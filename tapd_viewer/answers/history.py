"""Answers about all sessions."""

from itertools import islice

from tapd.insight.finding import Found, find
from tapd.llm.jsontext import JsonObject
from tapd.store.history import Store
from tapd.store.search import search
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


def hits(store: Store, query: Query) -> list[Found]:
    return list(islice(find(store, query.get("q", "")), number_in(query, "limit", 50)))


def matches(store: Store, query: Query) -> list[int]:
    """The turns of one session in which the text first appears."""
    found = search(store, query.get("q", ""), query.get("session", ""))
    return sorted({hit.turn.row.number for hit in found})
