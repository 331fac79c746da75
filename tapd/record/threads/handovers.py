"""Words of a reply that open another history: a sub-agent's task, or a summary to go on from."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tapd.llm.model import Opaque, Reply, Text, ToolCall, plain_text
from tapd.record.threads.turns import Turn

_SHORTEST_QUOTE = 24  # anything shorter is handed over only if it is the whole text
_LONGEST_QUOTE = 400
_LAST_LINES = 12
_LINE = re.compile(r"[^\s<>][^\n<>]*")


class _Offer(NamedTuple):
    turn: Turn
    quote: str


class Handovers:
    """The latest offers. Each can be taken once."""

    def __init__(self, most: int) -> None:
        self._offers: deque[_Offer] = deque(maxlen=most)

    def __bool__(self) -> bool:
        return bool(self._offers)

    def offer(self, turn: Turn, quotes: Iterable[str]) -> None:
        self._offers.extend(_Offer(turn, quote[:_LONGEST_QUOTE]) for quote in quotes if quote)

    def take(self, texts: Iterable[str], fits: Callable[[Turn], bool]) -> Turn | None:
        """The latest turn that one of `texts` quotes."""
        offers = [offer for offer in reversed(self._offers) if fits(offer.turn)]
        texts = [text.strip() for text in texts] if offers else []
        for offer in offers:
            is_sure = len(offer.quote) >= _SHORTEST_QUOTE or offer.turn.place.kind == "compaction"
            if any(offer.quote in text if is_sure else offer.quote == text for text in texts):
                self._offers.remove(offer)
                return offer.turn
        return None


def task(call: ToolCall) -> str:
    """The longest argument, if it could be an instruction."""
    arguments = call.input.values() if type(call.input) is dict else [call.input]
    longest = max((each for each in arguments if type(each) is str), key=len, default="").strip()
    return longest if " " in longest or not longest.isascii() else ""


def gist(reply: Reply) -> str:
    """A line from near the end: clients cut off a summary's preamble and change its tags."""
    text = "\n".join(plain_text(each) for each in reply.blocks if type(each) in (Text, Opaque))
    lines: list[str] = _LINE.findall(text[-_LAST_LINES * _LONGEST_QUOTE :])
    return max(lines[-_LAST_LINES:], key=len, default="").rstrip()
