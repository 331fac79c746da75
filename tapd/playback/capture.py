"""Capture only: every model call gets a token reply, and the prompt is written to a file."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from tapd.formats.exports import write_session
from tapd.formats.files import replacing
from tapd.llm.jsontext import object_in
from tapd.llm.model import Reply, Text, Usage
from tapd.playback import answers
from tapd.playback.responder import Answer, Question, Responder
from tapd.store.session import Session

_CAPTURED = Reply(blocks=(Text("captured"),), stop="end_turn", usage=Usage())
WARMED_UP = Reply(stop="end_turn", usage=Usage())


class Capture(Responder):
    @asynccontextmanager
    async def answering(self, question: Question) -> AsyncIterator[Answer]:
        if (dialect := question.dialect) is None:
            yield answers.aside(question)
        elif request := object_in(question.body):
            reply = WARMED_UP if request.get("generate") is False else _CAPTURED
            yield answers.saying(question, dialect.name, request, reply)
        else:
            yield answers.refusing(question, "tapd: the request is not a JSON object")


def write_prompt(session: Session, path: Path) -> Path:
    """Write the prompt, and beside it the trace, whose path is returned."""
    with replacing(path) as out:
        write_session("prompt-md", session, out)
    is_usual = re.fullmatch(r"(?i)(prompt|system)\.(md|markdown)", path.name)
    trace = path.with_name("trace.jsonl" if is_usual else f"{path.stem}.trace.jsonl")
    with replacing(trace) as out:
        write_session("jsonl", session, out)
    return trace
