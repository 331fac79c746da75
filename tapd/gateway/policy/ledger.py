"""Remembers the text that each conversation was given, which its client will resend it without."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import orjson
from cachetools import LRUCache
from xxhash import xxh3_64_intdigest

from tapd.files import drafting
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
        self._unsaved: dict[int, Given] = {}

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
                key = history.turns[history.last_users].key ^ salt
                if self._given.get(key) != given:
                    self._given[key] = self._unsaved[key] = given

    def load(self, file: Path) -> None:
        """Without its line, a conversation misses the provider's cache once, and goes on."""
        with suppress(OSError), file.open("rb") as lines:
            for line in lines:
                with suppress(*MALFORMED):
                    saved = orjson.loads(line)
                    table = [Injection(*row) for row in saved["injections"]]
                    for key, numbers in saved["calls"]:
                        self._given[key] = tuple(table[number] for number in numbers)

    def save(self, file: Path) -> int:
        """Append what is new as one line. Returns the file's size, or 0 if nothing was.

        The file holds hashes, places and the rules' own text: nothing that a caller sent.
        """
        unsaved, self._unsaved = self._unsaved, {}
        if not unsaved:
            return 0
        with open(file, "ab", opener=lambda path, how: os.open(path, how, 0o600)) as lines:
            lines.write(_line(unsaved.items()))
            return lines.tell()

    @classmethod
    def shorten(cls, file: Path) -> int:
        """Leave in `file` only what `load` would keep of it. Returns its size."""
        (kept := cls()).load(file)
        oldest_first = [kept._given.popitem() for _ in range(len(kept._given))]
        with drafting(file) as draft:
            return draft.write(_line(oldest_first))


def _line(entries: Iterable[tuple[int, Given]]) -> bytes:
    """It starts with the line end, so that one torn by a crash does not spoil the next."""
    table: dict[Injection, int] = {}
    calls = [(key, [table.setdefault(each, len(table)) for each in all_]) for key, all_ in entries]
    return b"\n" + orjson.dumps({"injections": [*map(tuple, table)], "calls": calls})


def salts_of(caller: str, model: str, system: str) -> tuple[int, int]:
    """For the same caller with the same setting, and then with any: a date in it may change."""
    exact, loose = orjson.dumps([caller, model]) + system.encode(), orjson.dumps(caller)
    return xxh3_64_intdigest(exact), xxh3_64_intdigest(loose)
