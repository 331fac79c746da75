"""Where an agent went round in circles: retry loops, and tool calls repeated to no effect."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import Literal, TypedDict

from tapd.insight.blocks import excerpt, text_of
from tapd.insight.turns import readable
from tapd.llm.model import ToolResult
from tapd.store.rows import TurnRow
from tapd.store.session import Session, Turn

_LEAST_ROUNDS = 3
_LONGEST_CYCLE = 3  # turns
# What differs between two runs of a command that did the same.
_INCIDENTAL = r"[0-9.]+ ?(?:m?s|seconds)\b|Chunk ID: \w+"


class Loop(TypedDict):
    kind: Literal["retries", "repeated_call"]
    turns: list[int]
    rounds: int
    detail: str
    cost_usd: float | None


def loops(session: Session, rows: list[TurnRow]) -> list[Loop]:
    """Opens only the turns that repeat a call, to see whether the result changed."""
    threads = defaultdict(list)
    for row in rows:
        if row.state == "complete" and row.kind != "compaction":
            threads[row.thread].append(row)
    found = [*_retry_loops(rows)]
    for thread in threads.values():
        found += _repeated_calls(session, thread)
    return sorted(found, key=lambda loop: loop["turns"])


def _retry_loops(rows: list[TurnRow]) -> Iterator[Loop]:
    chains: dict[int | None, list[TurnRow]] = {}
    for row in rows:
        chains[row.number] = chains.pop(row.retry_of, [])
        chains[row.number].append(row)
    for chain in chains.values():
        if len(chain) >= _LEAST_ROUNDS:
            error = next((row.error for row in reversed(chain) if row.error), "no answer")
            detail = f"one request was sent {len(chain)} times: {excerpt(error, 100)}"
            yield _loop("retries", chain, len(chain), detail)


def _repeated_calls(session: Session, thread: list[TurnRow]) -> Iterator[Loop]:
    for start, end, period in _cycles([row.action for row in thread]):
        results: list[Hashable] = [
            _results(Turn(session, row)) for row in thread[start + 1 : end + 1]
        ]
        if len(results) < end - start:  # nothing has come back from the last call
            results.append(results[-period])
        suspects = thread[start:end]
        keys = [(row.action, result) for row, result in zip(suspects, results, strict=True)]
        for first, last, length in _cycles(keys):
            rounds, cycle = (last - first) // length, suspects[first : first + length]
            calls = ", then ".join(f"{row.tools} {excerpt(row.summary, 50)}" for row in cycle)
            detail = f"called {rounds} times with the same result: {calls}"
            yield _loop("repeated_call", suspects[first:last], rounds, detail)


def _cycles(keys: Sequence[Hashable]) -> Iterator[tuple[int, int, int]]:
    """The start, end and period of each stretch that repeats itself. None never repeats."""
    taken: set[int] = set()
    for period in range(1, _LONGEST_CYCLE + 1):
        repeats = [
            key is not None and key == earlier and index not in taken
            for index, (earlier, key) in enumerate(zip(keys, keys[period:], strict=False), period)
        ]
        end = period
        for repeated, run in groupby(repeats):
            start, end = end - period, end + len(list(run))
            if repeated and end - start >= _LEAST_ROUNDS * period:
                taken.update(range(start, end))
                yield start, end, period


def _results(turn: Turn) -> Hashable:
    conversation = readable(turn)
    messages = reversed(conversation.messages if conversation else ())
    latest = takewhile(lambda message: message.role != "assistant", messages)
    results = (each for message in latest for each in message.blocks if type(each) is ToolResult)
    return hash(tuple(re.sub(_INCIDENTAL, "", text_of(result)) for result in results))


def _loop(
    kind: Literal["retries", "repeated_call"], rows: list[TurnRow], rounds: int, detail: str
) -> Loop:
    costs = [row.cost_usd for row in rows if row.cost_usd is not None]
    return {
        "kind": kind,
        "turns": [row.number for row in rows],
        "rounds": rounds,
        "detail": detail,
        "cost_usd": round(sum(costs), 9) if costs else None,
    }
