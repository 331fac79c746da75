"""How a session's turns follow one another."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from tapd.errors import TapdError
from tapd.insight.blocks import CALL_REACH
from tapd.llm.model import Conversation
from tapd.store.exchange import Exchange
from tapd.store.rows import TurnRow
from tapd.store.segment import Damaged
from tapd.store.session import Turn


def conversation_of(turn: Turn) -> Conversation:
    if turn.conversation is None:
        name = turn.row.name
        why = (
            f"cannot be read (it lacks {turn.lacks[0]})"
            if turn.lacks
            else "is in no API that tapd reads"
        )
        raise TapdError(f"turn {name} {why}: `tapd show {name} --raw request` prints it")
    return turn.conversation


def readable(turn: Turn) -> Conversation | None:
    """For answers about a whole session, which one damaged turn must not withhold."""
    with suppress(Damaged):
        return turn.conversation
    return None


def abridged(earlier: Turn | None, turn: Turn) -> tuple[Conversation, Conversation] | None:
    """As much of two long conversations as it takes to compare them."""
    with suppress(Damaged):
        return earlier.abridged(turn, CALL_REACH) if earlier else None
    return None


def predecessor(turn: Turn) -> Turn | None:
    return turn.session.turn(turn.row.parent) if turn.row.parent else None


def as_sent(turn: Turn) -> Exchange:
    """What the provider got, which for the gateway is its last attempt."""
    return turn.attempts[-1] if turn.attempts else turn


def _was_counted(row: TurnRow) -> bool:
    return bool(row.prompt_tokens) and not row.cache_hit


def steps(
    rows: Iterable[TurnRow], counts: Callable[[TurnRow], bool] = _was_counted
) -> Iterator[tuple[TurnRow | None, TurnRow]]:
    """Each turn that `counts`, after the nearest such turn that it goes on from."""
    nearest: dict[int | None, TurnRow | None] = {}
    latest: dict[str, TurnRow] = {}
    for row in rows:
        # A thread that is rewound to its beginning has no parent, but is not new.
        before = nearest.get(row.parent) or latest.get(row.thread)
        if counts(row):
            yield before, row
            before = latest[row.thread] = row
        nearest[row.number] = before
