"""Remembers the text that each conversation was given, which its client will resend it without."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TypeAlias

import orjson
from cachetools import LRUCache
from xxhash import xxh3_64_intdigest

from tapd.gateway.policy.injections import Injection
from tapd.gateway.policy.turns import History
from tapd.llm.dialect import MALFORMED

MAX_KEPT = 100_000  # each call counts 2, and each injection in it 2 more

Given: TypeAlias = tuple[Injection, ...]


class Ledger:
    """An entry is for one call's whole history. A later call goes on from the longest it extends.

    Conversations that open with the same words are told apart by their model and system prompt.
    """

    def __init__(self) -> None:
        self._given: LRUCache[int, Given] = LRUCache(MAX_KEPT, getsizeof=lambda all_: 1 + len(all_))

    def __bool__(self) -> bool:
        return bool(self._given)

    def recall(self, history: History, salts: tuple[int, int]) -> Given:
        # The last turn is left out: a call that is sent again gets the rules of the moment.
        for turn in reversed(history.turns[: max(0, history.last_users)] if self._given else ()):
            for salt in salts:
                if turn.key ^ salt in self._given:
                    return self._given[turn.key ^ salt]
        return ()

    def keep(self, history: History, salts: tuple[int, int], given: Given) -> None:
        if history.last_users >= 0 and (given or self._given) and len(given) < MAX_KEPT:
            for salt in salts:
                self._given[history.turns[history.last_users].key ^ salt] = given

    def load(self, file: Path) -> None:
        """Without the file, a conversation misses the provider's cache once, and goes on."""
        with suppress(OSError, *MALFORMED):
            saved = orjson.loads(file.read_bytes())
            table = [Injection(*row) for row in saved["injections"]]
            for key, numbers in saved["calls"]:
                self._given[key] = tuple(table[number] for number in numbers)

    def save(self, file: Path) -> None:
        """The file holds hashes, places and the rules' own text: nothing that a caller sent."""
        merged = Ledger()
        merged.load(file)  # another gateway may have saved since
        merged._given.update(self._oldest_first())
        table: dict[Injection, int] = {}
        calls = [
            (key, [table.setdefault(each, len(table)) for each in given])
            for key, given in merged._oldest_first()
        ]
        with NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}", delete=False) as draft:
            draft.write(orjson.dumps({"injections": [*map(tuple, table)], "calls": calls}))
        os.replace(draft.name, file)

    def _oldest_first(self) -> Iterator[tuple[int, Given]]:
        while self._given:
            yield self._given.popitem()


def salts_of(caller: str, model: str, system: str) -> tuple[int, int]:
    """For the same caller with the same setting, and then with any: a date in it may change."""
    exact, loose = orjson.dumps([caller, model]) + system.encode(), orjson.dumps(caller)
    return xxh3_64_intdigest(exact), xxh3_64_intdigest(loose)
