"""Gemini CLI: the history first, and replies in few, long chunks that end in CRLF."""

from collections.abc import Iterator

import orjson

from tapd.bench.workloads.call import FAKE_KEY, Answer, Call, pieces
from tapd.bench.workloads.script import Script, Step
from tapd.llm.jsontext import JsonObject

MODEL = "gemini-2.5-pro"


def gemini(script: Script) -> Iterator[Call]:
    history: list[JsonObject] = [{"role": "user", "parts": [{"text": script.task}]}]
    declarations = [
        {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema}
        for tool in script.tools
    ]
    request = {
        "contents": history,
        "systemInstruction": {"role": "user", "parts": [{"text": script.system}]},
        "tools": [{"functionDeclarations": declarations}],
        "generationConfig": {"thinkingConfig": {"includeThoughts": True}},
    }
    path = f"/v1beta/models/{MODEL}:streamGenerateContent?alt=sse"
    headers = {"x-goog-api-key": FAKE_KEY, "User-Agent": f"GeminiCLI/0.72.0/{MODEL}"}
    for step in script.steps:
        events = [b"data: %b\r\n\r\n" % orjson.dumps(chunk) for chunk in _chunks(step)]
        yield Call(path, headers, orjson.dumps(request), Answer(events))
        history.append({"role": "model", "parts": [{"text": step.text}, *_calls(step)]})
        history.append({"role": "user", "parts": _told(step)})


def _calls(step: Step) -> list[JsonObject]:
    if not step.call:
        return []
    call = {"id": step.call.id, "name": step.call.name, "args": step.call.input}
    signature = {"thoughtSignature": step.signature} if step.signature else {}
    return [{"functionCall": call, **signature}]


def _told(step: Step) -> list[JsonObject]:
    parts: list[JsonObject] = [{"text": step.answer}]
    if step.call:
        result = {"id": step.call.id, "name": step.call.name, "response": {"output": step.answer}}
        parts = [{"functionResponse": result}]
    if step.image:
        parts.append({"inlineData": {"mimeType": "image/png", "data": step.image}})
    return parts


def _chunks(step: Step) -> Iterator[JsonObject]:
    parts: list[JsonObject] = [{"text": step.thinking, "thought": True}] if step.thinking else []
    parts += [*({"text": piece} for piece in pieces(step.text, 80)), *_calls(step)]
    usage = {
        "promptTokenCount": step.usage.prompt,
        "cachedContentTokenCount": step.usage.cache_read,
        "candidatesTokenCount": step.usage.output - step.usage.reasoning,
        "thoughtsTokenCount": step.usage.reasoning,
        "totalTokenCount": step.usage.prompt + step.usage.output,
    }
    for part in parts:
        finish = {"finishReason": "STOP"} if part is parts[-1] else {}
        candidate = {"content": {"role": "model", "parts": [part]}, **finish, "index": 0}
        names = {"modelVersion": MODEL, "responseId": step.id}
        yield {"candidates": [candidate], "usageMetadata": usage, **names}
