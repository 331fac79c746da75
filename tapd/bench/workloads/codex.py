"""Codex, on the Responses API: all the history over SSE, or only what is new over a WebSocket."""

from collections.abc import Iterator

import orjson

from tapd.bench.workloads.call import FAKE_KEY, Answer, Call, as_sse, pieces
from tapd.bench.workloads.script import Script, Step
from tapd.llm.jsontext import JsonObject

MODEL = "gpt-5-codex"


def codex_sse(script: Script) -> Iterator[Call]:
    history = [_user(script.task)]
    for step in script.steps:
        body = orjson.dumps(_request(script, history))
        yield Call("/v1/responses", _headers(script), body, Answer(as_sse(_events(step))))
        history += _said(step) + _told(step)


def codex(script: Script) -> Iterator[Call]:
    new = [_user(script.task)]
    link: JsonObject = {}
    for step in script.steps:
        body = orjson.dumps({"type": "response.create", **link, **_request(script, new)})
        answer = Answer([orjson.dumps(event) for event in _events(step)])
        yield Call("/v1/responses", _headers(script), body, answer, websocket=True)
        new, link = _told(step), {"previous_response_id": f"resp_{step.id}"}


def _headers(script: Script) -> dict[str, str]:
    ids = {"session-id": script.id, "thread-id": script.id}
    return {"Authorization": f"Bearer {FAKE_KEY}", "User-Agent": "codex_cli_rs/0.177.0", **ids}


def _request(script: Script, items: list[JsonObject]) -> JsonObject:
    return {
        "model": MODEL,
        "instructions": script.system,
        "input": items,
        "tools": [
            {
                "type": "function",
                "name": t.name,
                "description": t.description,
                "parameters": t.schema,
            }
            for t in script.tools
        ],
        "store": False,
        "stream": True,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": script.id,
    }


def _user(text: str) -> JsonObject:
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def _said(step: Step) -> list[JsonObject]:
    part = {"type": "output_text", "text": step.text, "annotations": []}
    items: list[JsonObject] = [
        {"id": f"msg_{step.id}", "type": "message", "role": "assistant", "content": [part]}
    ]
    if step.thinking:
        summary = [{"type": "summary_text", "text": step.thinking}]
        hidden = {"summary": summary, "encrypted_content": step.signature}
        items.insert(0, {"id": f"rs_{step.id}", "type": "reasoning", **hidden})
    if step.call:
        call = {"call_id": f"call_{step.call.id}", "name": step.call.name}
        items.append(
            {"id": f"fc_{step.id}", "type": "function_call", **call, "arguments": step.arguments}
        )
    return items


def _told(step: Step) -> list[JsonObject]:
    items = [_user(step.answer)]
    if step.call:
        call_id = f"call_{step.call.id}"
        items = [{"type": "function_call_output", "call_id": call_id, "output": step.answer}]
    if step.image:
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{step.image}"}
        items.append({"type": "message", "role": "user", "content": [image]})
    return items


def _events(step: Step) -> Iterator[JsonObject]:
    base = {"id": f"resp_{step.id}", "object": "response", "created_at": 1, "model": MODEL}
    yield {"type": "response.created", "response": {**base, "status": "in_progress", "output": []}}
    items = _said(step)
    for index, item in enumerate(items):
        yield from _item_events(index, item, step)
    usage = {
        "input_tokens": step.usage.prompt,
        "input_tokens_details": {"cached_tokens": step.usage.cache_read},
        "output_tokens": step.usage.output,
        "output_tokens_details": {"reasoning_tokens": step.usage.reasoning},
        "total_tokens": step.usage.prompt + step.usage.output,
    }
    final = {**base, "status": "completed", "output": items, "usage": usage}
    yield {"type": "response.completed", "response": final}


def _item_events(index: int, item: JsonObject, step: Step) -> Iterator[JsonObject]:
    where = {"output_index": index, "item_id": item["id"]}
    added = {"type": "response.output_item.added", "output_index": index}
    if item["type"] == "function_call":
        stream, text = "function_call_arguments", step.arguments
        yield {**added, "item": item | {"arguments": ""}}
    elif item["type"] == "reasoning":
        stream, text, where = "reasoning_summary_text", step.thinking, where | {"summary_index": 0}
        yield {**added, "item": {"id": item["id"], "type": "reasoning", "summary": []}}
        part = {"type": "summary_text", "text": ""}
        yield {"type": "response.reasoning_summary_part.added", **where, "part": part}
    else:
        stream, text, where = "output_text", step.text, where | {"content_index": 0}
        yield {**added, "item": item | {"content": []}}
        part = item["content"][0] | {"text": ""}
        yield {"type": "response.content_part.added", **where, "part": part}
    yield from ({"type": f"response.{stream}.delta", **where, "delta": p} for p in pieces(text))
    yield {"type": "response.output_item.done", "output_index": index, "item": item}
