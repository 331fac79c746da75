"""The questions that the page asks, by name."""

from collections.abc import Callable
from typing import TypeAlias

from tapd.llm.jsontext import Json
from tapd.store.session import Turn
from tapd_viewer.answers import exchange, session, turn
from tapd_viewer.answers.reading import Query, Reading

OfSession: TypeAlias = Callable[[Reading, Query], Json]
OfTurn: TypeAlias = Callable[[Reading, Turn, Query], Json]

# An export holds the answers to these three groups.
OF_SESSION: dict[str, OfSession] = {"outline": session.outline, "findings": session.findings}
OF_TURN: dict[str, OfTurn] = {
    "news": turn.news,
    "conversation": turn.conversation,
    "system": turn.system,
    "tools": turn.tools,
    "parameters": turn.parameters,
    "context": turn.context,
    "diff": turn.diff,
    "gateway": exchange.gateway,
}
OF_EXCHANGE: dict[str, OfTurn] = {
    "headers": exchange.headers,
    "raw": exchange.raw,
    "events": exchange.events,
}

SERVED_OF_TURN = {**OF_TURN, **OF_EXCHANGE, "block": turn.block, "body": exchange.body}
