"""Lines up two sequences in close to linear time.

difflib alone is quadratic, so it only gets the small gaps that remain between the items that occur
once on each side (Bram Cohen's patience diff).
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import TypeVar

_T = TypeVar("_T")

_SMALL_GAP = 10_000  # pairs of items
_MOST_PAIRS = 300_000  # that difflib is given in all
_MOST_ROUNDS = 6


def matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The indexes of equal items, rising on both sides."""
    found: list[tuple[int, int]] = []
    allowance = _MOST_PAIRS
    gaps = [(0, len(old), 0, len(new), _MOST_ROUNDS)]
    while gaps:
        i, old_end, j, new_end, rounds = gaps.pop()
        while i < old_end and j < new_end and old[i] == new[j]:
            found.append((i, j))
            i, j = i + 1, j + 1
        while i < old_end and j < new_end and old[old_end - 1] == new[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
            found.append((old_end, new_end))
        pairs = (old_end - i) * (new_end - j)
        if pairs < 2 or not rounds:
            continue
        left, right = old[i:old_end], new[j:new_end]
        if pairs <= min(_SMALL_GAP, allowance):
            allowance -= pairs
            runs = SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
            found += [(i + a + n, j + b + n) for a, b, size in runs for n in range(size)]
        elif anchors := [(i + a, j + b) for a, b in _anchors(left, right)]:
            found += anchors
            for (a, b), (c, d) in pairwise([(i - 1, j - 1), *anchors, (old_end, new_end)]):
                if c > a + 1 and d > b + 1:
                    gaps.append((a + 1, c, b + 1, d, rounds - 1))
    return sorted(found)


def pair_up(
    old: Sequence[_T], new: Sequence[_T], keys: Sequence[Callable[[_T], Hashable]]
) -> Iterator[tuple[_T | None, _T | None]]:
    """Every item in order, beside its counterpart: by the first key, then by ever looser ones."""
    if not (old and new and keys):
        yield from ((item, None) for item in old)
        yield from ((None, item) for item in new)
        return
    found = matches(list(map(keys[0], old)), list(map(keys[0], new)))
    for (a, b), (i, j) in pairwise([(-1, -1), *found, (len(old), len(new))]):
        yield from pair_up(old[a + 1 : i], new[b + 1 : j], keys[1:])
        if i < len(old):
            yield old[i], new[j]


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Items that occur once on each side; failing those, the nth occurrences of any."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: j for j, item in enumerate(new) if in_new[item] == 1 == in_old[item]}
    if not places:
        old = list(_numbered(old))
        places = {item: j for j, item in enumerate(_numbered(new))}
    return _longest_rising([(i, places[item]) for i, item in enumerate(old) if item in places])


def _numbered(items: Sequence[Hashable]) -> Iterator[Hashable]:
    seen: Counter[Hashable] = Counter()
    for item in items:
        seen[item] += 1
        yield item, seen[item]


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    tops: list[int] = []
    heights = []
    for _, j in pairs:
        height = bisect_left(tops, j)
        tops[height : height + 1] = [j]
        heights.append(height)
    chain: list[tuple[int, int]] = []
    for pair, height in zip(reversed(pairs), reversed(heights), strict=True):
        if height == len(tops) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]
