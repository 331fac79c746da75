"""Reasoning that crosses to another API is sealed, so that it goes back only where it came from."""

from tapd.llm.model import Thinking

PREFIX = "tapd-seal:"
UNSIGNED = f"{PREFIX}unsigned"  # from a Chat server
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
