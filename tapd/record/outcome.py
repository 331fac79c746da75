"""How a call ended: complete, aborted (cut off) or failed (no reply), and why."""

from contextlib import suppress

from tapd.llm.dialect import MALFORMED
from tapd.llm.dialects.reading import read_error
from tapd.record.answer import Answer, Masked
from tapd.store.indexing import INTERRUPTED
from tapd.store.rows import State
from tapd.wire.relay import CLIENT_HUNG_UP, STOPPED

_MAX_ERROR = 2000


def outcome_of(answer: Answer, masked: Masked, broke_off: str) -> tuple[State, str]:
    """`broke_off` is what the connection reported, if it did not end well."""
    reply = masked.reply
    if answer.status is None:
        gave_up = broke_off in (CLIENT_HUNG_UP, STOPPED, INTERRUPTED)
        return "aborted" if gave_up else "failed", broke_off or "no response came"
    if reply and reply.error:
        return "failed", reply.error[:_MAX_ERROR]
    if answer.status >= 300:
        stated = None
        with suppress(*MALFORMED):
            stated = read_error(masked.message) if masked.message else None
        text = stated or " ".join(masked.body[:300].decode(errors="replace").split())
        return "failed", f"HTTP {answer.status}: {text[:_MAX_ERROR]}".removesuffix(": ")
    if answer.finished:  # clients often hang up between the last event and the end of the body
        return "complete", ""
    if broke_off:
        return "aborted", broke_off
    understood = reply and (reply.id or reply.blocks or reply.usage)
    if answer.streamed and understood and not answer.lacks:
        return "aborted", "the stream ended before the reply did"
    if answer.is_silent and not answer.lacks:
        return "aborted", "the response ended before the reply began"
    return "complete", ""
