"""Finds the recorded turn that an unmatched request was most likely meant to be."""

from collections.abc import Sequence

from tapd.llm.model import plain_text
from tapd.playback.replay.fingerprints import Fingerprint, History
from tapd.playback.replay.recording import Take

_COMPARED = 200  # turns whose words are looked at


def nearest(asked: Fingerprint, takes: Sequence[Take]) -> Take | None:
    """The longest history in common wins; then the same setting, length and words."""
    ours = {history.digest for history in asked.history.backwards()}
    shared: dict[History, int] = {}

    def in_common(history: History) -> int:
        path = []
        length = 0
        for step in history.backwards():
            if step in shared or step.digest in ours:
                length = shared.get(step, step.length)
                break
            path.append(step)
        shared.update(dict.fromkeys(path, length))
        return length

    def likeness(found: Fingerprint) -> tuple[int, int, int]:
        same = sum(mine == theirs for mine, theirs in zip(asked.parts, found.parts, strict=True))
        return in_common(found.history), -abs(found.history.length - asked.history.length), same

    ranked = [(likeness(found), found, take) for take in takes if (found := take.asked.fingerprint)]
    if not ranked:
        return None
    best = max(rank for rank, _, _ in ranked)
    equals = sorted((each for each in ranked if each[0] == best), key=lambda each: each[2].played)
    words = _words_after(asked.history, best[0])

    def overlap(found: Fingerprint) -> float:
        theirs = _words_after(found.history, best[0])
        return len(words & theirs) / (len(words | theirs) or 1)

    return max(equals[:_COMPARED], key=lambda each: overlap(each[1]))[2]


def _words_after(history: History, length: int) -> set[str]:
    """Those of the first message past `length`."""
    for step in history.backwards():
        if step.length == length + 1 and step.message:
            return {word for block in step.message.blocks for word in plain_text(block).split()}
    return set()
