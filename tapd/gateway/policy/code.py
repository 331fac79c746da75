"""The code that a turn holds, read once however often the turn is resent."""

from dataclasses import dataclass, field
from time import thread_time

from cachetools import LRUCache
from xxhash import xxh3_128_intdigest

from tapd.gateway.policy.languages import PARSED
from tapd.gateway.policy.snippets import Snippet, file_snippet, find_snippets

MAX_PARSED_FILE = 2000  # characters; a longer one is skimmed if only the trace has a use for it
MAX_SECONDS = 0.05  # of the processor, for all that one call has parsed
MAX_NAMES = 1000  # of one kind, in one block
AROUND_CURSOR = 2000  # characters on each side

_MAX_KEPT = 200_000  # names, with a block's other facts counted as so many:
_BLOCK_SIZE = 50


@dataclass(slots=True)
class Code:
    """One block. It holds none of the text but that around the cursor."""

    language: str
    file: str
    lines: int
    around_cursor: tuple[str, str] | None
    names: dict[str, list[str]] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    is_broken: bool = False
    is_whole: bool = True


class CodeReader:
    def __init__(self) -> None:
        self._known: LRUCache[object, list[Code]] = LRUCache(_MAX_KEPT, getsizeof=_size)
        self._deadline: float | None = None
        self._is_asked_about = True

    def start_call(self, *, is_asked_about: bool) -> None:
        """`is_asked_about` tells whether any rule depends on the code's syntax."""
        self._deadline, self._is_asked_about = None, is_asked_about

    def read(self, text: str, file: str = "") -> list[Code]:
        """The blocks in a prompt or, given its name, in a `file`."""
        may_parse = not file or self._is_asked_about or len(text) <= MAX_PARSED_FILE
        key = file, may_parse, xxh3_128_intdigest(text.encode())
        blocks = self._known.get(key)
        if blocks is None:
            if file:
                blocks = [self._read(file_snippet(file, text), may_parse)]
            else:  # the last block first, in case time runs out
                blocks = [self._block(each) for each in reversed(find_snippets(text))][::-1]
            if _size(blocks) <= _MAX_KEPT:
                self._known[key] = blocks
        return blocks

    def _block(self, snippet: Snippet) -> Code:
        """Editors send the same open files with each new question."""
        code, language, file, cursor, *_ = snippet
        key = language, file, cursor, xxh3_128_intdigest(code.encode())
        if key not in self._known:
            self._known[key] = [self._read(snippet, may_parse=True)]
        return self._known[key][0]

    def _read(self, snippet: Snippet, may_parse: bool) -> Code:
        text, at = snippet.code, snippet.cursor
        around = None
        if at is not None:
            around = text[max(0, at - AROUND_CURSOR) : at], text[at : at + AROUND_CURSOR]
        lines = text.count("\n") + bool(text.rpartition("\n")[2].strip())
        code = Code(snippet.language, snippet.file, lines, around)
        if code.language in PARSED:
            from tapd.gateway.policy.syntax import read_syntax

            self._deadline = self._deadline or thread_time() + MAX_SECONDS
            syntax = read_syntax(text, code.language, self._deadline if may_parse else 0)
            for kind, found in syntax.found.items():
                code.counts[kind] = len(found)
                if kind != "jsx":
                    code.names[kind] = [found[start] for start in sorted(found)[:MAX_NAMES]]
            code.is_whole = syntax.is_whole
            code.is_broken = syntax.is_broken
        return code


def _size(blocks: list[Code]) -> int:
    return 2 + sum(_BLOCK_SIZE + sum(map(len, block.names.values())) for block in blocks)
