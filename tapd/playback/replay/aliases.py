"""Ids that an agent makes afresh in each run, such as a background task's or a temporary file's.

A recorded reply that names one must name this run's, or the agent's tool would not find it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from tapd.llm.model import Message, plain_text
from tapd.llm.streams import StreamEvent
from tapd.playback.replay.noise import fresh_ids
from tapd.record.masking import Masker
from tapd.record.masking.found import Found
from tapd.record.masking.replies import guess_texts, mask_stream
from tapd.record.masking.scan import Scanner
from tapd.store.exchange import read_events


class Aliases(Masker):
    """Puts this run's ids for the recorded ones. As a masker, it finds one that events split."""

    def __init__(self) -> None:
        super().__init__(b"")
        self._live: dict[str, str] = {}
        self._recorded: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._live)

    def learn(self, recorded: Sequence[Message], live: Sequence[Message]) -> None:
        """From the latest messages of two requests that differ only in noise."""
        before, now = _ids(recorded), _ids(live)
        for old, new in zip(before, now, strict=True) if len(before) == len(now) else ():
            if old != new and old not in self._live and new not in self._recorded:
                self._live[old], self._recorded[new] = new, old

    def as_recorded(self, text: str) -> str:
        for found in reversed(list(_occurrences(self._recorded, text))):
            text = text[: found.start()] + self._recorded[found[0]] + text[found.end() :]
        return text

    def in_stream(self, content_type: str, events: list[StreamEvent]) -> list[StreamEvent]:
        binary = "eventstream" in content_type
        body = mask_stream(self, events, guess_texts(events), binary=binary, unfinished=False)
        return list(read_events(content_type, body))

    def _find(self, scanner: Scanner, data: bytes, whole_before: int | None = None) -> list[Found]:
        found = _occurrences(self._live, data.decode("latin-1"))
        return [Found(*each.span(), "", each[0].encode()) for each in found]

    def _mask(self, found: Found) -> str:
        return self._live[found.secret.decode()]


def _ids(messages: Sequence[Message]) -> list[str]:
    blocks = [block for message in messages for block in message.blocks]
    blocks.sort(key=lambda block: getattr(block, "call_id", ""))  # parallel calls end in any order
    return [each for block in blocks for each in fresh_ids(plain_text(block))]


def _occurrences(ids: Mapping[str, str], text: str) -> Iterator[re.Match[str]]:
    present = sorted((each for each in ids if each in text), key=len, reverse=True)
    whole = (rf"(?<![\w.]){n}(?!\.?\w)" if n.isdigit() else re.escape(n) for n in present)
    return re.finditer("|".join(whole), text) if present else iter(())
