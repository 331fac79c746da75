"""Which credentials went to a model. The store holds only their masks."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypedDict

from tapd.insight.blocks import call_of, calls_in, label_of
from tapd.insight.records import timestamp
from tapd.insight.turns import readable
from tapd.llm.masks import MASK
from tapd.llm.model import Conversation, ToolCall, ToolResult
from tapd.store.history import Store
from tapd.store.search import Hit, search

_Mask = tuple[str, str]  # its kind and fingerprint

_SOURCES = {
    "tool": "a tool's description",
    "system": "the system prompt",
    "developer": "a developer message",
    "user": "a user message",
    "assistant": "a reply",
}


class Sighting(TypedDict):
    session: str
    turn: int  # the first to carry this text
    timestamp: str
    model: str
    tool: str | None  # whose result held it
    source: str


class Secret(Sighting):
    """The fields of a sighting are those of the first."""

    kind: str
    fingerprint: str
    sightings: list[Sighting]


def secrets_sent(
    store: Store, session_id: str | None = None, on_progress: Callable[[int], None] = lambda _: None
) -> list[Secret]:
    """The one that was first sent latest comes first."""
    seen: dict[_Mask, list[Sighting]] = {}
    for hit, masks in _masked_texts(store, session_id, on_progress):
        if masks and _was_sent(store, hit):
            sighting = _sighting(hit)
            for mask in masks:
                seen.setdefault(mask, []).append(sighting)
    found: list[Secret] = []
    for (kind, fingerprint), sightings in seen.items():
        sightings.sort(
            key=lambda each: (each["timestamp"], each["turn"], each["source"] == "a reply")
        )
        found.append(
            {"kind": kind, "fingerprint": fingerprint, **sightings[0], "sightings": sightings}
        )
    return sorted(found, key=lambda each: each["timestamp"], reverse=True)


def _masked_texts(
    store: Store, session_id: str | None, on_progress: Callable[[int], None]
) -> Iterator[tuple[Hit, Iterable[_Mask]]]:
    for hit in search(store, "[masked:", session_id, on_progress):
        yield hit, dict.fromkeys(MASK.findall(hit.text))
    gateways = "SELECT id FROM sessions WHERE mode = 'gateway' AND id = coalesce(?, id)"
    for (gateway,) in store.query(gateways, session_id):
        for hit in search(store, '"[provider key]"', gateway, on_progress):
            yield hit, [("provider-key", "unknown")]  # the recorder never sees it


def _was_sent(store: Store, hit: Hit) -> bool:
    """A reply goes to the model only if a later turn carries it back."""
    row = hit.turn.row
    if hit.role != "assistant" or hit.block not in hit.turn.reply_blocks:
        return True
    return bool(store.select_turns("s.id = ? AND parent = ? LIMIT 1", row.session, row.number))


def _sighting(hit: Hit) -> Sighting:
    tool, source = None, _SOURCES[hit.role]
    if isinstance(hit.block, ToolResult):
        calls = calls_in((readable(hit.turn) or Conversation()).blocks())
        call = call_of(hit.block, calls)
        tool, source = call.name if call else hit.block.name or None, label_of(hit.block, calls)
    elif isinstance(hit.block, ToolCall):
        source = f"the input of {hit.block.name}"
    row = hit.turn.row
    return {
        "session": row.session,
        "turn": row.number,
        "timestamp": timestamp(row.started),
        "model": row.model,
        "tool": tool,
        "source": source,
    }
