"""Reads one reply, from an upstream or from the cache, and hands it to the caller as it comes."""

from collections.abc import AsyncIterator, Callable

import orjson

from tapd.gateway.outputs import Output
from tapd.gateway.passage import Passage
from tapd.llm.dialect import MALFORMED
from tapd.llm.dialects import dialect_named
from tapd.llm.jsontext import JsonObject, loads
from tapd.llm.model import Reply
from tapd.llm.streams import EventReader, StreamEvent, event_reader
from tapd.llm.writing import write_reply
from tapd.llm.writing.failures import Failure, read_failure

_WITH_USAGE = {"stream": True, "stream_options": {"include_usage": True}}


class Delivery:
    """The caller gets a stream if it asked for one, whichever the upstream sends."""

    message: JsonObject
    reply: Reply

    def __init__(self, passage: Passage, output: Output, *, streamed: bool) -> None:
        self.pieces: list[bytes] = []  # the body as it came
        self._passage, self._output, self._streamed = passage, output, streamed
        self._dialect = dialect_named(passage.protocol)
        self._fold = self._dialect.fold()
        self._ended = False
        self._last: StreamEvent | None = None
        self._whole: bytes | None = None

    async def receive(self, pieces: AsyncIterator[bytes]) -> None:
        """Pass on all but the end, which waits for `finish`. Raises Failure."""
        try:
            await self._receive(pieces)
            self.reply = self._dialect.read_reply(self.message)
        except MALFORMED as error:
            why = f"the upstream's reply cannot be read: {error}"
            raise Failure(502, why, "upstream_error") from error
        if self.reply.error:
            raise read_failure(None, {"error": self.message.get("error") or self.reply.error})

    async def finish(self, before_sending: Callable[[], None]) -> None:
        """What the caller may ask for next has to be ready before it sees the end."""
        passage, output = self._passage, self._output
        if self._streamed:
            frames = passage.finish(output, self._last, self.message, self.reply)
            before_sending()
            await output.stream(frames)
        else:
            body = passage.whole(
                self._whole or orjson.dumps(self.message), self.message, self.reply
            )
            before_sending()
            output.send(body)

    async def fail(self, failure: Failure) -> None:
        """End the stream with `failure` if it has begun; if not, nothing is sent."""
        output, passage = self._output, self._passage
        told = self._last if self._ended and self._fold.message().get("error") else None
        frames = passage.take(output)
        if frames or output.started:
            await output.stream(frames + passage.fail(output, failure, told))

    async def _receive(self, pieces: AsyncIterator[bytes]) -> None:
        reader: EventReader | None = None
        async for piece in pieces:
            self.pieces.append(piece)
            if not reader:
                if not piece.isspace() and not (reader := event_reader("", piece)):
                    self.pieces += [rest async for rest in pieces]
                    break
                if not reader:
                    continue
                if self._streamed:
                    self._output.keep_alive()
            self._feed(reader.receive_data(piece))
            if self._ended:
                break
            if frames := self._passage.take(self._output):
                await self._output.stream(frames)
        if not reader:
            self._read_whole()
            return
        if not self._ended:
            self._feed([event for event in reader.receive_eof() if event.value])
        if not (self._ended or self._fold.finished):
            raise Failure(502, "the upstream's stream ended before its reply did", "upstream_error")
        self.message = self._fold.message()

    def _feed(self, events: list[StreamEvent]) -> None:
        fold, is_chat = self._fold, self._passage.protocol == "openai_chat"
        for event in events:
            if value := event.value:
                deltas = fold.feed(value)
                # Chat's usage follows its finish, so only an error ends its stream early.
                self._ended = fold.finished and (not is_chat or bool(value.get("error")))
            else:
                deltas, self._ended = (), is_chat and event.data == b"[DONE]"
            if self._ended:
                self._last = event
                return
            if self._streamed:
                self._passage.pass_on(event, deltas, fold)

    def _read_whole(self) -> None:
        self._whole = b"".join(self.pieces)
        self.message = loads(self._whole)
        if self._streamed and not (reply := self._dialect.read_reply(self.message)).error:
            if not (reply.blocks or reply.stop):
                raise ValueError(f"it holds no message: {self._whole[:200]!r}")
            written = write_reply(self._passage.protocol, "", _WITH_USAGE, reply)
            body = b"".join(written.pieces)
            reader = event_reader(written.content_type, body)
            assert reader
            self._feed(reader.receive_data(body))
