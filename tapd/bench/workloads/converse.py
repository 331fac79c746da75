"""An agent on Bedrock's Converse API."""

from collections.abc import Iterator

import orjson

from tapd.bench.workloads.call import Call, pieces
from tapd.bench.workloads.claude import aws_call
from tapd.bench.workloads.script import Script, Step
from tapd.llm.jsontext import JsonObject


def converse(script: Script) -> Iterator[Call]:
    history: list[JsonObject] = [{"role": "user", "content": [{"text": script.task}]}]
    specs = [
        {"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.schema}}
        for tool in script.tools
    ]
    request = {
        "messages": history,
        "system": [{"text": script.system}, {"cachePoint": {"type": "default"}}],
        "toolConfig": {"tools": [{"toolSpec": spec} for spec in specs]},
    }
    for step in script.steps:
        yield aws_call("converse-stream", orjson.dumps(request), list(_events(step)))
        history += _messages(step)


def _messages(step: Step) -> list[JsonObject]:
    said: list[JsonObject] = [{"text": step.text}]
    told: list[JsonObject] = [{"text": step.answer}]
    if call := step.call:
        said.append({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.input}})
        told = [{"toolResult": {"toolUseId": call.id, "content": told}}]
    if step.image:
        told.append({"image": {"format": "png", "source": {"bytes": step.image}}})
    return [{"role": "assistant", "content": said}, {"role": "user", "content": told}]


def _events(step: Step) -> Iterator[tuple[str, JsonObject]]:
    yield "messageStart", {"role": "assistant"}
    for piece in pieces(step.text):
        yield "contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": piece}}
    yield "contentBlockStop", {"contentBlockIndex": 0}
    if step.call:
        start = {"toolUse": {"toolUseId": step.call.id, "name": step.call.name}}
        yield "contentBlockStart", {"contentBlockIndex": 1, "start": start}
        for piece in pieces(step.arguments):
            delta = {"toolUse": {"input": piece}}
            yield "contentBlockDelta", {"contentBlockIndex": 1, "delta": delta}
        yield "contentBlockStop", {"contentBlockIndex": 1}
    yield "messageStop", {"stopReason": "tool_use" if step.call else "end_turn"}
    usage = {
        "inputTokens": step.usage.input,
        "cacheReadInputTokens": step.usage.cache_read,
        "cacheWriteInputTokens": step.usage.cache_write,
        "outputTokens": step.usage.output,
        "totalTokens": step.usage.prompt + step.usage.output,
    }
    yield "metadata", {"usage": usage, "metrics": {"latencyMs": 1}}
