"""One attempt at an upstream: sent with the provider's key, read and recorded without it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Self

from tapd import __version__
from tapd.gateway.config import Upstream
from tapd.gateway.recording import Keys, Tape
from tapd.llm.writing.failures import Failure
from tapd.net.client import Client, DialError, Reply, UpstreamError, UpstreamTimeout
from tapd.net.tee import Tee
from tapd.wire.coding import CodingError, Decoder
from tapd.wire.http import Headers, RequestHead
from tapd.wire.relay import CLIENT_HUNG_UP

MAX_REPLY = 256 * 2**20
ENDPOINTS = {
    "anthropic": "/messages",
    "openai_chat": "/chat/completions",
    "openai_responses": "/responses",
}
COMPACT = "/responses/compact"

_OWN_HEADERS = {
    "content-type": "application/json",
    "accept-encoding": "identity",
    "user-agent": f"tapd/{__version__}",
}
_ANTHROPIC_HEADERS = _OWN_HEADERS | {"anthropic-version": "2023-06-01"}
ASKS_FOR = ("anthropic-", "openai-beta")  # the headers that can change an answer
_FORWARDED = (
    *ASKS_FOR,
    "user-agent",
    "x-app",
    "x-claude-code-",
    "x-codex-",
    "x-openai-",
    "x-title",
)
_RETURNED = (
    *("retry-after", "x-should-retry", "request-id", "x-request-id"),
    *("anthropic-ratelimit-", "x-ratelimit-"),
)
_OTHER_VENDORS_NAME = {"request-id": "x-request-id", "x-request-id": "request-id"}


def request_headers(upstream: Upstream, relayed: RequestHead | None = None) -> dict[str, str]:
    """All but the credentials. A call that is relayed keeps the caller's own, less its token."""
    own = _ANTHROPIC_HEADERS if upstream.api == "anthropic" else _OWN_HEADERS
    if relayed is None:
        return own
    names = {name.lower() for name, _ in relayed.headers}
    return own | {name: relayed.get(name) or "" for name in names if name.startswith(_FORWARDED)}


class Upstreams:
    def __init__(self, client: Client, tee: Tee, keys: Keys) -> None:
        self._client, self._tee, self._keys = client, tee, keys
        self._draining: set[asyncio.Task[None]] = set()

    async def ask(
        self,
        upstream: Upstream,
        target: str,
        headers: dict[str, str],
        body: bytes,
        timeout: float,
        caller: Tape | None = None,
    ) -> "Answer":
        """POST `body`, or GET if there is none. It is recorded as part of the `caller`'s call."""
        method, tape = "POST" if body else "GET", None
        if caller:
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            head = f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode("latin-1")
            tape = Tape(self._tee, upstream.origin, head, self._keys.removed_from(body), caller)
        try:
            reply = await self._client.request(
                method,
                upstream.origin + target,
                headers | upstream.private_headers,
                body,
                first_byte=timeout,
                silence=timeout,
            )
        except BaseException as error:
            if tape:
                tape.end(_why(error))
            if isinstance(error, DialError | UpstreamError):
                raise _failure(error) from error
            raise
        return Answer(reply, tape, self._keys, self._draining)


class Answer:
    """An upstream's reply. Leaving its `with` hangs up, unless it has been `release`d."""

    def __init__(
        self, reply: Reply, tape: Tape | None, keys: Keys, draining: set[asyncio.Task[None]]
    ) -> None:
        self.status = reply.status
        self._reply, self._tape, self._keys, self._draining = reply, tape, keys, draining
        self._released = False
        self._coding = reply.get("content-encoding")
        self._head = reply.head.without("content-encoding:") if self._coding else reply.head.raw
        self._head = keys.removed_from(self._head)
        if tape:
            tape.head(self._head)

    def headers_for_caller(self) -> Headers:
        lines = self._head.decode("latin-1").split("\r\n")
        pairs = (line.split(":", 1) for line in lines if line.lower().startswith(_RETURNED))
        headers = {name.lower(): value.strip() for name, value in pairs}
        for name, other in _OTHER_VENDORS_NAME.items():
            if name in headers:
                headers.setdefault(other, headers[name])
        return [*headers.items()]

    async def pieces(self) -> AsyncGenerator[bytes]:
        """The body in whole lines, so that a key in it is never cut in two."""
        held: list[bytes] = []
        size = 0
        try:
            decoder = Decoder(self._coding, MAX_REPLY) if self._coding else None
            async for data in self._reply:
                data = decoder.decode(data) if decoder else data
                if (size := size + len(data)) > MAX_REPLY:
                    raise UpstreamError(f"the reply is longer than {MAX_REPLY:,} bytes")
                if end := max(data.rfind(b"\n"), data.rfind(b"\r")) + 1:
                    lines, held = b"".join([*held, data[:end]]), [data[end:]]
                    yield self._recorded(lines)
                else:
                    held.append(data)
        except (UpstreamError, CodingError) as error:
            self._recorded(b"".join(held))
            self._end(str(error))
            raise _failure(error) from error
        if rest := b"".join(held):
            yield self._recorded(rest)
        self._end()

    async def read(self) -> bytes:
        return b"".join([piece async for piece in self.pieces()])

    def release(self) -> None:
        """All that matters has come. The connection is kept if its last bytes follow soon."""
        self._end()
        self._released = True
        if not self._reply.done:
            task = asyncio.create_task(self._drain())
            self._draining.add(task)
            task.add_done_callback(self._draining.discard)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not self._released:
            self._end(_why(error) if error else "")
            self._reply.close()

    async def _drain(self) -> None:
        with self._reply, suppress(UpstreamError, TimeoutError):
            await asyncio.wait_for(self._reply.read(2**16), 1)

    def _recorded(self, data: bytes) -> bytes:
        data = self._keys.removed_from(data)
        if self._tape:
            self._tape.data(data)
        return data

    def _end(self, problem: str = "") -> None:
        if self._tape:
            self._tape.end(problem)
            self._tape = None


def _why(error: BaseException) -> str:
    return CLIENT_HUNG_UP if isinstance(error, asyncio.CancelledError) else str(error)


def _failure(error: Exception) -> Failure:
    if isinstance(error, UpstreamTimeout):
        return Failure(504, f"the upstream timed out: {error}", "upstream_timeout")
    return Failure(502, f"the upstream failed: {error}", "upstream_error")
