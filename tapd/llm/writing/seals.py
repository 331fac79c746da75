"""Reasoning that crosses to another API is sealed, so that it goes back only where it came from."""

from tapd.llm.jsontext import JsonObject
from tapd.llm.model import Thinking

PREFIX = "tapd-seal:"
UNSIGNED = f"{PREFIX}unsigned"  # from a Chat server
SUMMARY = f"{PREFIX}summary: "  # in a `compaction` item, before the model's own words
_SIGNED, _REDACTED = f"{PREFIX}anthropic:", f"{PREFIX}redacted:"


def seal(signature: str, redacted: bool = False) -> str:
    """Anthropic's `signature`, as a client of another API is to keep it."""
    return (_REDACTED if redacted else _SIGNED) + signature


def unsealed(block: Thinking) -> Thinking | None:
    """`block` as Anthropic wrote it, or None if it is another vendor's."""
    if block.signature.startswith(_SIGNED):
        return Thinking(block.text, block.signature.removeprefix(_SIGNED))
    if block.signature.startswith(_REDACTED):
        return Thinking("", block.signature.removeprefix(_REDACTED), redacted=True)
    return None


def opened_summary(item: JsonObject) -> JsonObject:
    """A Responses `item`, or the message that stands for it if it is a compaction of tapd's."""
    if item.get("type") != "compaction" or not item["encrypted_content"].startswith(SUMMARY):
        return item
    summary = item["encrypted_content"].removeprefix(SUMMARY)
    lead = "The conversation so far was replaced by this summary. Carry on from it."
    return {"role": "user", "content": f"{lead}\n\n{summary}"}
