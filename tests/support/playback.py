"""Asks a stand-in questions, with no socket between."""

import asyncio
from contextlib import closing

import orjson

from tapd.llm.dialects import dialect_for
from tapd.playback.replay.player import Player
from tapd.playback.replay.recording import Recording
from tapd.playback.responder import Question
from tapd.store.exchange import read_events, read_message, read_reply
from tapd.store.history import Store


def player(paced=False):
    with closing(Store()) as store:
        return Player(Recording(store.session("last")), paced=paced)


async def asked(
    responder, request, path="/v1/messages", origin="https://api.anthropic.com", method="POST"
):
    body = b"" if request is None else orjson.dumps(request)
    async with responder.answering(Question(method, origin, path, [], body)) as answer:
        return answer


def ask(*arguments, **how):
    return asyncio.run(asked(*arguments, **how))


def body_of(answer):
    return b"".join(piece for _, piece in answer.pieces)


def reply_of(answer, path="/v1/messages"):
    content_type = dict(answer.headers).get("content-type")
    body = body_of(answer) if content_type else b"\n".join(piece for _, piece in answer.pieces)
    events = list(read_events(content_type or "application/x-ndjson", body))
    dialect = dialect_for(path)
    return read_reply(dialect, read_message(dialect, body, events))
