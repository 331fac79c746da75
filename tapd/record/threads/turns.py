"""The latest turns, and which of them a history goes on from."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tapd.agents.marks import Kind
from tapd.record.threads.history import History

MOST_TURNS = 2048
_MOST_ALIKE = 64  # turns that are kept under one key
_REPLIES_TRIED = 4  # for a history that was rewritten, counting from its end
_ENOUGH_EVIDENCE = 2


class Place(NamedTuple):
    thread: str
    parent: int | None
    kind: Kind
    retry_of: int | None = None
    spawned_by: int | None = None  # on a sub-agent's first turn, and the retries of that
    agent_session: str | None = None


@dataclass(slots=True, eq=False)
class Turn:
    number: int
    place: Place
    role: Kind  # the kind of its thread, which a compaction does not change
    agent: str | None
    prompt: str
    has_tools: bool
    length: int
    opening: str | None
    signs: tuple[int, ...]  # its history's endings and, once it has one, its reply's echoes
    failed: bool = False
    answered: bool = False  # with words alone, so that it cannot have started a sub-agent
    followed: bool = False  # by a retry or by its next turn
    keys: list[int] = field(default_factory=list)


class Turns:
    def __init__(self) -> None:
        self._by_number: OrderedDict[int, Turn] = OrderedDict()
        self._filed: dict[int, list[Turn]] = {}

    def numbered(self, number: int | None) -> Turn | None:
        return None if number is None else self._by_number.get(number)

    def under(self, key: Hashable) -> Sequence[Turn]:
        return self._filed.get(hash(key), ())

    def last(self, key: Hashable) -> Turn | None:
        return turns[-1] if (turns := self.under(key)) else None

    def add(self, turn: Turn, keys: Iterable[Hashable]) -> None:
        self._by_number[turn.number] = turn
        self.file(turn, keys)
        if len(self._by_number) > MOST_TURNS:
            _, oldest = self._by_number.popitem(last=False)
            for key in oldest.keys:
                self._filed[key].remove(oldest)
                if not self._filed[key]:
                    del self._filed[key]

    def file(self, turn: Turn, keys: Iterable[Hashable]) -> None:
        for key in map(hash, keys):
            alike = self._filed.setdefault(key, [])
            alike.append(turn)
            turn.keys.append(key)
            if len(alike) > _MOST_ALIKE:
                alike.pop(0).keys.remove(key)

    def continued_by(self, history: History, fits: Callable[[Turn], bool]) -> Turn | None:
        """The turn that the longest beginning of `history` was sent in."""
        tries = _REPLIES_TRIED
        for at in range(history.length - 1, 0, -1):
            at_reply = tries and history.reply_starts_at(at)
            same = self.under(history.prefixes[at])
            if same and (found := _likeliest(history, at, list(filter(fits, same)))):
                return found
            if at_reply:
                tries -= 1
                if found := self._rewritten(history, at, fits):
                    return found
        return None

    def _rewritten(self, history: History, at: int, fits: Callable[[Turn], bool]) -> Turn | None:
        """The turn that sent the first `at` messages before the client edited or dropped some."""
        signs = history.endings(at) | history.reply_at(at)
        opening = history.opening()

        def evidence(turn: Turn) -> int:
            related = turn.length == at and (turn.opening == opening or turn.agent is not None)
            return len(signs.intersection(turn.signs)) + related

        alike = {turn: evidence(turn) for sign in signs for turn in self.under(sign) if fits(turn)}
        best = max([_ENOUGH_EVIDENCE, *alike.values()])
        return _likeliest(history, at, [turn for turn in alike if alike[turn] == best])


def _likeliest(history: History, at: int, turns: list[Turn]) -> Turn | None:
    """Of turns that sent the same, the one whose reply came back."""
    if len(turns) < 2:
        return turns[0] if turns else None
    reply = history.reply_at(at)
    return max(
        turns,
        key=lambda turn: (
            len(reply.intersection(turn.signs)),
            turn.prompt == history.prompt,
            not turn.failed,
            not turn.followed,
            turn.number,
        ),
    )
