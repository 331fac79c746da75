"""An agent on Chat Completions, such as opencode or aider."""

from collections.abc import Iterator

import orjson

from tapd.bench.workloads.call import FAKE_KEY, Answer, Call, as_sse, pieces
from tapd.bench.workloads.script import Script, Step
from tapd.llm.jsontext import JsonObject

MODEL = "gpt-4.1"


def chat(script: Script) -> Iterator[Call]:
    history: list[JsonObject] = [
        {"role": "system", "content": script.system},
        {"role": "user", "content": script.task},
    ]
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        for tool in script.tools
    ]
    request = {
        "model": MODEL,
        "messages": history,
        "tools": [{"type": "function", "function": function} for function in functions],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    headers = {"Authorization": f"Bearer {FAKE_KEY}"}
    for step in script.steps:
        answer = Answer([*as_sse(_chunks(step)), b"data: [DONE]\n\n"])
        yield Call("/v1/chat/completions", headers, orjson.dumps(request), answer)
        history += _messages(step)


def _tool_call(step: Step, arguments: str) -> JsonObject:
    assert step.call
    function = {"name": step.call.name, "arguments": arguments}
    return {"id": f"call_{step.call.id}", "type": "function", "function": function}


def _messages(step: Step) -> Iterator[JsonObject]:
    if step.call:
        call = _tool_call(step, step.arguments)
        yield {"role": "assistant", "content": step.text, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": call["id"], "content": step.answer}
    else:
        yield {"role": "assistant", "content": step.text}
        yield {"role": "user", "content": step.answer}
    if step.image:
        url = {"url": f"data:image/png;base64,{step.image}"}
        yield {"role": "user", "content": [{"type": "image_url", "image_url": url}]}


def _chunks(step: Step) -> Iterator[JsonObject]:
    deltas: list[JsonObject] = [{"role": "assistant", "content": ""}]
    deltas += ({"content": piece} for piece in pieces(step.text))
    if step.call:
        parts = [{"function": {"arguments": piece}} for piece in pieces(step.arguments)]
        deltas += ({"tool_calls": [{"index": 0, **p}]} for p in [_tool_call(step, ""), *parts])
    base = {"id": f"chatcmpl-{step.id}", "object": "chat.completion.chunk", "created": 1}
    base["model"] = MODEL
    for delta in deltas:
        yield {**base, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    finish = "tool_calls" if step.call else "stop"
    yield {**base, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    usage = {
        "prompt_tokens": step.usage.prompt,
        "completion_tokens": step.usage.output,
        "total_tokens": step.usage.prompt + step.usage.output,
        "prompt_tokens_details": {"cached_tokens": step.usage.cache_read},
    }
    yield {**base, "choices": [], "usage": usage}
