"""The demo's agent: a tool loop that resends its history, as real ones do."""

import asyncio
from dataclasses import dataclass, field

import orjson

from tapd.errors import TapdError
from tapd.llm.dialects import dialect_named
from tapd.llm.jsontext import JsonObject
from tapd.net.client import Client
from tapd.playback.demo import prompts
from tapd.playback.demo.provider import Provider
from tapd.playback.demo.script import JOBS, Job, Use
from tapd.store.exchange import read_events, read_message

HOST = "api.anthropic.com"

_HEADERS = {
    "content-type": "application/json",
    "user-agent": "tapd-demo",
    "anthropic-version": "2023-06-01",
    "x-api-key": "-".join(["sk", "ant", "api03", "demo" * 12]),
}
_CODER = {
    "model": "claude-sonnet-4-5",
    "thinking": {"type": "enabled", "budget_tokens": 4096},
    "tools": prompts.ALL_TOOLS,
}
_EXPLORER = {"model": "claude-haiku-4-5", "tools": prompts.READING_TOOLS}
_TYPING_SECONDS = 1.2


@dataclass
class _Thread:
    settings: JsonObject
    headers: dict[str, str]
    caches: bool
    messages: list[JsonObject] = field(default_factory=list)


class Agent:
    def __init__(self, client: Client, provider: Provider, slowness: float) -> None:
        self._client, self._provider, self._slowness = client, provider, slowness

    async def run(self) -> None:
        thread = _Thread(_CODER, {"x-session-id": "coder"}, caches=True)
        for job in JOBS:
            await asyncio.sleep(_TYPING_SECONDS * self._slowness * bool(thread.messages))
            await self._work(thread, job)

    async def _work(self, thread: _Thread, job: Job) -> str:
        """Returns the model's last words."""
        said = [_text(job.prompt)]
        for step in job.steps:
            thread.messages.append({"role": "user", "content": said})
            self._provider.next_step = step
            content = await self._ask(thread, job)
            thread.messages.append({"role": "assistant", "content": content})
            ids = [block["id"] for block in content if block["type"] == "tool_use"]
            said = [await self._use(*each) for each in zip(ids, step.uses, strict=True)]
        return job.steps[-1].text

    async def _use(self, call_id: str, use: Use) -> JsonObject:
        await asyncio.sleep(use.seconds * self._slowness)
        output = use.outcome
        if isinstance(output, Job):
            headers = {"x-session-id": "explorer", "x-parent-session-id": "coder"}
            output = await self._work(_Thread(_EXPLORER, headers, caches=False), output)
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        return result | {"is_error": use.fails}

    async def _ask(self, thread: _Thread, job: Job) -> list[JsonObject]:
        system, (*earlier, last) = list(map(_text, job.system)), thread.messages
        if thread.caches:
            system, last = _marked(system), last | {"content": _marked(last["content"])}
        request = thread.settings | {"max_tokens": 16_000, "stream": True, "system": system}
        body = orjson.dumps(request | {"messages": [*earlier, last]})
        url, headers = f"https://{HOST}/v1/messages", _HEADERS | thread.headers
        with await self._client.request("POST", url, headers, body) as reply:
            stream = await reply.read()
        events = list(read_events("text/event-stream", stream))
        message = read_message(dialect_named("anthropic"), stream, events)
        if reply.status != 200 or not message:
            raise TapdError(f"the demo's own call failed with status {reply.status}")
        return list(message["content"])


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _marked(blocks: list[JsonObject]) -> list[JsonObject]:
    return [*blocks[:-1], blocks[-1] | {"cache_control": {"type": "ephemeral"}}]
