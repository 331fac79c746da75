"""Chat may stream several calls at once. The other APIs finish each block before the next."""

from tapd.llm.dialect import Delta
from tapd.llm.dialects.reading import arguments


class OneAtATime:
    """Holds back the deltas that would close a call whose input is not whole."""

    def __init__(self) -> None:
        self._call: str | None = None
        self._input: list[str] = []
        self._held: dict[str, list[Delta]] = {}

    def passes(self, delta: Delta) -> bool:
        if delta.block == self._call:
            self._input.append(delta.text)
            return True
        lacks_name = delta.kind == "tool_input" and not delta.name
        if self._held or lacks_name or (self._call and not self._input_is_whole()):
            self._held.setdefault(delta.block, []).append(delta)
            return False
        self._call, self._input = delta.block if delta.name else None, []
        return True

    def rest(self) -> list[Delta]:
        """What was held back, block by block, each opening with its name."""
        blocks = (sorted(held, key=lambda delta: not delta.name) for held in self._held.values())
        return [delta for block in blocks for delta in block]

    def _input_is_whole(self) -> bool:
        text = "".join(self._input)
        return bool(text.strip()) and type(arguments(text)) is dict
