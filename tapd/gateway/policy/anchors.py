"""Where in a user's turn a policy's text goes."""

import re
from typing import NamedTuple

from tapd.gateway.policy.snippets import Snippet, find_snippets
from tapd.gateway.policy.turns import Turn

_MAX_LINE = 400
_MAX_TODOS = 100
# What stands before `TODO:` in a comment. Quotes before it must be closed, or it is in a string.
_COMMENT = re.compile(
    r"""([ \t]*+)(?:(\*)|(?:[^"'`]|"[^"]*"|'[^']*'|`[^`]*`)*?(\{/\*|/\*|//|\#|<!--|--))"""
    r"[ \t*/#!]*"
)
_CLOSERS = {"{/*": " */}", "/*": " */", "<!--": " -->"}


class Anchor(NamedTuple):
    part: int | None  # which of the turn's texts; None for a new one after all that it holds
    offset: int = 0
    before: str = "\n\n"
    after: str = ""
    comment: tuple[str, str] = ("", "")  # around each line

    def dress(self, text: str) -> str:
        opening, closing = self.comment
        if opening:
            text = "\n".join(f"{opening}{line}{closing}" for line in text.splitlines())
        return f"{self.before}{text}{self.after}"


class Anchors:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._words = [(part, text, find_snippets(text)) for part, text in reversed(turn.words)]

    def find(self, at: str) -> Anchor:
        finders = {"todo": (_after_todo, _after_code), "code": (_after_code,)}.get(at, ())
        for finder in (*finders, _before_completion):
            for words in self._words:
                if anchor := finder(*words):
                    return anchor
        texts = self._turn.texts
        if self._turn.results or not texts:
            return Anchor(None, before="")
        return Anchor(len(texts) - 1, len(texts[-1]))


def _after_todo(part: int, text: str, snippets: list[Snippet]) -> Anchor | None:
    """As a comment of the same kind, so that the code stays code."""
    first = next((snippet.start for snippet in snippets if snippet.cursor is not None), 0)
    found = len(text)
    for _ in range(_MAX_TODOS):
        if (found := text.rfind("TODO:", first, found)) < 0:
            break
        lead = text[max(first, found - _MAX_LINE) : found].rpartition("\n")[2]
        rest = text[found : found + _MAX_LINE].partition("\n")[0].removesuffix("\r")
        end = found + len(rest)
        ends_line = text[end : end + 1] in ("\r", "\n") or (end == len(text) and ">" not in rest)
        if ends_line and "```" not in rest and (comment := _COMMENT.fullmatch(lead)):
            indent, opener = comment[1], comment[2] or comment[3]
            closer = _CLOSERS.get(opener, "")
            if closer and closer[1:3] not in rest:  # the comment goes on, with our text inside it
                opener, closer = " ", ""
            elif opener == "*" and "*/" in rest:
                opener = "//"
            return Anchor(part, end, "\n", "", (f"{indent}{opener} ", closer))
    return None


def _after_code(part: int, text: str, snippets: list[Snippet]) -> Anchor | None:
    end = max((snippet.end for snippet in snippets if snippet.end), default=None)
    if end is None:
        return None
    return Anchor(part, end, after="\n" if text[end : end + 1].strip("\r\n") else "")


def _before_completion(part: int, text: str, snippets: list[Snippet]) -> Anchor | None:
    """The model goes on from the end of such a prompt, so nothing may follow it."""
    is_open = any(snippet.cursor is not None and snippet.end is None for snippet in snippets)
    return Anchor(part, 0, "", "\n\n") if is_open else None
