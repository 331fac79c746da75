"""What is to be exported. A damaged turn costs only itself."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from tapd.store.segment import Damaged
from tapd.store.session import Session, Turn
from tapd.units import counted

_T = TypeVar("_T")


class Export:
    def __init__(self, sessions: Iterable[Session], *, content: bool = False) -> None:
        self.sessions = sessions
        self.content = content  # asked of the formats that otherwise carry metadata only
        self.done = 0
        self.progress: Callable[[int], None] = lambda _: None
        self._damaged: list[str] = []

    def each(self, read: Callable[[Turn], _T], only: Session | None = None) -> Iterator[_T]:
        """What `read` makes of each turn in order, of every session or `only` one."""
        for session in [only] if only else self.sessions:
            for turn in session.turns():
                try:
                    result = read(turn)
                except Damaged:
                    self._damaged.append(turn.row.name)
                    continue
                self.done += 1
                self.progress(self.done)
                yield result

    def check(self) -> None:
        if self._damaged:
            raise Damaged(
                f"damage cost {counted(len(self._damaged), 'turn')}, first {self._damaged[0]}: "
                "`tapd fsck` says more, and an export to stdout has all the others"
            )


def array(items: Iterable[bytes]) -> Iterator[bytes]:
    """A JSON array of `items`, each on a line of its own."""
    before = b"\n"
    yield b"["
    for item in items:
        yield from (before, item)
        before = b",\n"
    yield b"\n]"
