"""Prices calls without holding up their records: a model's first look-up takes a second."""

from contextlib import suppress
from pathlib import Path
from threading import Lock, Thread
from typing import NamedTuple

from tapd.errors import TapdError
from tapd.llm.model import Charge
from tapd.llm.prices import PriceBook

_GRACE = 0.02  # seconds; enough to read rates that the store already has


class Bill(NamedTuple):
    model: str
    origin: str
    charges: tuple[Charge, ...]
    time: float


class Pricing:
    def __init__(self, root: Path) -> None:
        self.problem = ""
        self._book: PriceBook | None = None
        self._lookups: dict[tuple[str, ...], Thread] = {}
        self._one_at_a_time = Lock()
        try:
            self._book = PriceBook(root)
        except TapdError as error:
            self.problem = f"costs are unknown: {error}"

    def is_ready(self, bill: Bill, *, wait: bool = False) -> bool:
        """Whether `cost` would answer at once. If not, the look-up has been started."""
        question = bill.model, bill.origin, *(charge.model for charge in bill.charges)
        lookup = self._lookups.get(question)
        if lookup is None:
            lookup = self._lookups[question] = Thread(target=self._look_up, args=[bill])
            lookup.start()
            lookup.join(_GRACE)
        if wait:
            lookup.join()
        return not lookup.is_alive()

    def cost(self, bill: Bill) -> float | None:
        return self._book.cost(*bill) if self._book else None

    def _look_up(self, bill: Bill) -> None:
        with self._one_at_a_time, suppress(TapdError):
            self.cost(bill)
