"""What is new in a turn: what the user or the tools said since the model last spoke."""

from tapd.insight.changes import Side, differences
from tapd.insight.turns import abridged, readable
from tapd.llm.model import Conversation
from tapd.store.session import Turn


def incoming(turn: Turn, parent: Turn | None) -> list[Side]:
    """The blocks of the messages that `parent` had neither sent nor been answered with."""
    old, new = abridged(parent, turn) or (
        (parent and readable(parent)) or Conversation(),
        turn.conversation or Conversation(),
    )
    fresh = [
        each.new
        for each in differences(old, new)
        # An old message that was edited is for `diff` to show, unless it was all replaced.
        if each.section == "messages" and each.new
        if not each.old or len(new.messages) <= len(old.messages)
    ]
    echo = 0
    while parent and echo < len(fresh) and fresh[echo].role == "assistant":
        echo += 1
    return fresh[echo:]
