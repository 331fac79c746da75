"""The demo's model: it streams scripted replies, and bills them through a real prefix cache."""

import asyncio
from collections.abc import Iterator
from itertools import accumulate
from random import Random

import orjson

from tapd.insight.blocks import weight_of
from tapd.llm.dialect import Memo
from tapd.llm.dialects import dialect_named
from tapd.llm.jsontext import JsonObject, loads
from tapd.llm.model import Block, Conversation, Reply, Text, Thinking, ToolCall, Usage
from tapd.llm.writing import write_events
from tapd.net.server import Request, Response
from tapd.playback.demo.script import Step
from tapd.wire import sse

_TEXT_FIELDS = ("text", "thinking", "partial_json")
_DELTA_SIZE, _DELTA_SECONDS = 12, 0.022
_FIRST_TOKEN, _PER_UNCACHED_TOKEN = 0.25, 0.00015  # seconds


class Provider:
    """`slowness` multiplies every wait."""

    def __init__(self, slowness: float) -> None:
        self.next_step = Step()
        self._slowness = slowness
        self._cached: set[tuple[str, ...]] = set()
        self._random = Random(0)

    async def handle(self, request: Request, response: Response) -> None:
        asked = loads(request.body)
        conversation = dialect_named("anthropic").read_request(request.path, asked, Memo())
        blocks = tuple(self._blocks(self.next_step))
        usage = self._usage(conversation)._replace(output=round(sum(map(weight_of, blocks))))
        stop = "tool_use" if self.next_step.uses else "end_turn"
        reply = Reply(self._id("msg"), conversation.model, blocks, stop, usage)
        await self._wait(_FIRST_TOKEN + _PER_UNCACHED_TOKEN * (usage.input + usage.cache_write))
        response.start(200, {"content-type": "text/event-stream", "request-id": self._id("req")})
        for event in write_events("anthropic", asked, reply):
            for part in _in_small_deltas(event):
                await response.write(sse.encode(part["type"], orjson.dumps(part)))
                await self._wait(_DELTA_SECONDS)

    def _blocks(self, step: Step) -> Iterator[Block]:
        if step.thinking:
            yield Thinking(step.thinking, self._id("sig"))
        if step.text:
            yield Text(step.text)
        for use in step.uses:
            yield ToolCall(self._id("toolu"), use.tool, use.input)

    def _usage(self, conversation: Conversation) -> Usage:
        """The longest prefix that an earlier request marked is read, and the rest is written."""
        parts = [*conversation.tools, *conversation.blocks()]
        digests = tuple(part.digest for part in parts)
        sizes = [0, *accumulate(round(weight_of(part)) for part in parts)]
        marks = [end for end, part in enumerate(parts, 1) if part.cache_mark]
        read = max((end for end in range(len(sizes)) if digests[:end] in self._cached), default=0)
        self._cached.update(digests[:end] for end in marks)
        kept = sizes[max(marks, default=0)]
        return Usage(sizes[-1] - kept + 3, sizes[read], kept - sizes[read])

    def _id(self, kind: str) -> str:
        return f"{kind}_{self._random.randbytes(10).hex()}"

    async def _wait(self, seconds: float) -> None:
        await asyncio.sleep(seconds * self._slowness * self._random.uniform(0.8, 1.2))


def _in_small_deltas(event: JsonObject) -> Iterator[JsonObject]:
    delta = event.get("delta", {})
    if name := next((name for name in _TEXT_FIELDS if delta.get(name)), None):
        for start in range(0, len(delta[name]), _DELTA_SIZE):
            yield event | {"delta": delta | {name: delta[name][start : start + _DELTA_SIZE]}}
    else:
        yield event
