"""What is searchable in a turn, and how it is cut into words for FTS5."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from tapd.llm.model import Block, Conversation, Text, Tool, is_billing_line, plain_text

REQUEST_PART, REPLY_PART = 0, 1  # a turn's documents have the ids `2 * key + part`
MAX_INDEXED = 2**24  # characters of a request's new text, or of a reply


class Passage(NamedTuple):
    role: str  # tool (a definition), system, developer, user or assistant
    block: Block
    digest: str


def passages(conversation: Conversation | None) -> Iterator[Passage]:
    if conversation:
        for message in conversation.messages:
            yield from (Passage(message.role, block, block.digest) for block in message.blocks)
        yield from (Passage("system", block, block.digest) for block in conversation.system)
        yield from (Passage("tool", _described(tool), tool.digest) for tool in conversation.tools)


def new_passages(fresh: Conversation | None, is_repeat: Callable[[str], bool]) -> list[Passage]:
    return [each for each in passages(fresh) if not (is_repeat(each.digest) or _is_billing(each))]


def _is_billing(passage: Passage) -> bool:
    """The line is another in every call, so a search for one of its words would find each turn."""
    return passage.role == "system" and is_billing_line(plain_text(passage.block))


def _described(tool: Tool) -> Text:
    return Text(f"{tool.name}\n{tool.description}")


def document(blocks: Iterable[Block]) -> str:
    """The text to index. Scripts without spaces become overlapping pairs of characters."""
    text = "\n".join(map(plain_text, blocks))[:MAX_INDEXED].replace("\0", " ")
    text = " ".join([text, *_joints(text), *_humps(text)])
    if text.isascii():
        return text
    return _unspaced().sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", _cut(text))


def match_expression(terms: Iterable[str]) -> str:
    """An FTS5 query for every document that may hold all of `terms`; empty if any may."""
    words: list[str] = []
    for term in terms:
        parts = [term] if term.isascii() else _unspaced().split(_cut(term))
        for index, part in enumerate(parts):
            if index % 2:
                words += [f'"{pair}"' for pair in _pairs(part)] or [f'"{part}"*']
            else:
                words += [f'"{word}"' for word in re.findall(r"[^\W_]+", part)]
        # The end of a term may be the start of a word. Short ones start too many to look up.
        if re.search(r"[^\W_]{3}$", parts[-1]):
            words[-1] += "*"
        words += [f'"{joint}"' for joint in _joints(term)]
    return " ".join(list(dict.fromkeys(words))[:64])


def _joints(text: str) -> set[str]:
    """A word for each joint of an identifier or a path: `read_file` has `adfi`.

    The index keeps no positions, so it would else offer every text with both `read` and `file`.
    """
    return set(map("".join, re.findall(r"[-_./](?<=([A-Za-z0-9]{2}).)([A-Za-z0-9]{2})", text)))


def _humps(text: str) -> set[str]:
    """An identifier from each inner capital on: `getUserName` has `UserName` and `Name`.

    The shapes are those of words, so that base64 adds little.
    """
    found = re.findall(
        r"([A-Z])(?:(?<=[a-z]{2}.)|(?<=[A-Za-z0-9].)(?=[a-z]{3}))"
        r"(?=([A-Za-z]{1,60}+(?:[0-9]{1,4}+(?:[A-Z][a-z]{2}[A-Za-z]{0,60}+)?)?)(?![A-Za-z0-9]))",
        text,
    )
    return set(map("".join, found))


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


def _cut(text: str) -> str:
    # SQLite's Unicode tables are older than Python's, and take new emoji for letters.
    return re.sub(r"[^\x00-\x7f\w]", " ", text)


@cache
def _unspaced() -> re.Pattern[str]:
    """Thai, kana, Chinese characters and Hangul."""
    return re.compile("([\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+)")
