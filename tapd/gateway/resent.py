"""Parses large requests at a cost that follows what is new: an agent resends its whole history."""

from tapd.llm.dialect import Memo
from tapd.llm.jsontext import Json, loads
from tapd.record.masking import Masker
from tapd.record.splitting import Splitter

_LARGE = 100_000
_USES_OF_A_MEMO = 100  # it also holds on to items that will not come again


class _NoMasker(Masker):
    def __init__(self) -> None:
        pass

    def body(self, data: bytes) -> bytes:
        return data


class Resent:
    def __init__(self) -> None:
        self._splitter = Splitter(_NoMasker())
        self._memo, self._uses = Memo(), 0

    def parse(self, raw: bytes) -> tuple[Json, Memo]:
        """The value, whose items other requests share, and how those have been read so far."""
        if len(raw) < _LARGE:
            return loads(raw), Memo()
        sweeps = self._splitter.sweeps
        value = self._splitter.split(raw).parse()
        self._uses += 1
        if self._uses > _USES_OF_A_MEMO or self._splitter.sweeps != sweeps:
            self._memo, self._uses = Memo(), 0
        return loads(raw) if value is None else value, self._memo
