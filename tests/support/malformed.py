"""Damages documents, and checks the promises that hold whatever a dialect is given."""

from contextlib import suppress

import orjson

from tapd.llm.dialect import MALFORMED, Memo
from tapd.llm.model import plain_text


def check_request(dialect, request):
    with suppress(*MALFORMED):
        dialect.is_warm_up(request)
        dialect.continues(request)
        dialect.rebuild(request, request, request)
    try:
        conversation = dialect.read_request("/", request, Memo())
    except MALFORMED:
        return
    assert type(conversation.model) is str
    assert all(each.digest for each in (*conversation.tools, *conversation.messages))
    assert all(type(plain_text(block)) is str for block in conversation.blocks())


def check_reply(dialect, message):
    try:
        reply = dialect.read_reply(message)
    except MALFORMED:
        return
    assert all(block.digest and type(plain_text(block)) is str for block in reply.blocks)
    assert (
        type(reply.text + reply.id + reply.model + (reply.stop or "") + (reply.error or "")) is str
    )
    assert all(type(count) is int and count >= 0 for each in reply.bill for count in each.usage)


def check_stream(dialect, events):
    """A bad event costs only itself: the fold carries on, and still gives a message."""
    fold = dialect.fold()
    before = orjson.dumps(events)
    for event in events:
        try:
            deltas = fold.feed(event)
        except MALFORMED:
            continue
        for delta in deltas:
            found = event
            for step in delta.path:
                found = found[step]
            assert type(delta.text + delta.block + delta.call_id + delta.name) is str
            assert not delta.path or found == delta.text or not (found or delta.text)
    message = fold.message()
    assert orjson.dumps(events) == before
    check_reply(dialect, orjson.loads(orjson.dumps(message)))


ODD_VALUES = (None, True, 0, -1, 1, 2**63, 1.5, "", "x", [], [None], ["x"], [{}], {}, {"type": []})


def damaged(document, choose):
    """A copy of `document` with one value swapped, dropped or doubled, as `choose` picks."""
    if not isinstance(document, dict | list) or not document:
        return choose(ODD_VALUES)
    copy = document.copy()
    key = choose(list(copy) if isinstance(copy, dict) else range(len(copy)))
    match choose(["drop", "swap", "move", *["descend"] * 6]):
        case "drop":
            del copy[key]
        case "swap":
            copy[key] = choose(ODD_VALUES)
        case "move":
            copy[key] = choose(list(copy.values()) if isinstance(copy, dict) else copy)
        case _:
            copy[key] = damaged(copy[key], choose)
    return copy
