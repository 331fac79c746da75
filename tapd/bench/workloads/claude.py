"""Claude Code: the whole history on each turn, ahead of the system prompt and the tools."""

import base64
from collections.abc import Iterator

import orjson

from tapd.bench.workloads.call import FAKE_KEY, Answer, Call, as_sse, pieces
from tapd.bench.workloads.script import Script, Step
from tapd.llm.jsontext import JsonObject
from tapd.wire import eventstream

MODEL = "claude-sonnet-4-5"
BEDROCK_PATH = "/model/us.anthropic.claude-sonnet-4-5-20250929-v1:0"
_MARK = {"cache_control": {"type": "ephemeral"}}


def claude(script: Script) -> Iterator[Call]:
    headers = {
        "x-api-key": FAKE_KEY,
        "anthropic-version": "2023-06-01",
        "anthropic-beta": "claude-code-20250219,interleaved-thinking-2025-05-14",
        "User-Agent": "claude-cli/2.1.0 (external, cli)",
        "X-Claude-Code-Session-Id": script.id,
    }
    for step, request in _requests(script):
        body = orjson.dumps({"model": MODEL, **request, "stream": True})
        yield Call("/v1/messages?beta=true", headers, body, Answer(as_sse(events_of(step))))


def bedrock(script: Script) -> Iterator[Call]:
    """The same agent on Bedrock, where each event is base64 inside a binary frame."""
    for step, request in _requests(script):
        body = orjson.dumps({**request, "anthropic_version": "bedrock-2023-05-31"})
        encoded = (base64.b64encode(orjson.dumps(event)).decode() for event in events_of(step))
        yield aws_call(
            "invoke-with-response-stream", body, [("chunk", {"bytes": e}) for e in encoded]
        )


def aws_call(action: str, body: bytes, events: list[tuple[str, JsonObject]]) -> Call:
    usual = {":content-type": "application/json", ":message-type": "event"}
    frames = [eventstream.encode({":event-type": k, **usual}, orjson.dumps(v)) for k, v in events]
    answer = Answer(frames, "application/vnd.amazon.eventstream")
    return Call(f"{BEDROCK_PATH}/{action}", {"Authorization": f"Bearer {FAKE_KEY}"}, body, answer)


def _requests(script: Script) -> Iterator[tuple[Step, JsonObject]]:
    history: list[JsonObject] = [{"role": "user", "content": [_text(script.task)]}]
    for step in script.steps:
        *earlier, last = history[-1]["content"]
        billing = f"x-anthropic-billing-header: cc_version=2.1.0; cch={step.id[:5]};"
        request: JsonObject = {
            "messages": [*history[:-1], {"role": "user", "content": [*earlier, last | _MARK]}],
            "system": [_text(billing), _text(script.system) | _MARK],
            "tools": [tool.definition for tool in script.tools],
            "metadata": {"user_id": f"user_bench_account__session_{script.id}"},
            "max_tokens": 32000,
            "thinking": {"type": "enabled", "budget_tokens": 31999},
        }
        yield step, request
        history.append({"role": "assistant", "content": _said(step)})
        history.append({"role": "user", "content": _told(step)})


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _said(step: Step) -> list[JsonObject]:
    blocks = [_text(step.text)]
    if step.thinking:
        blocks.insert(
            0, {"type": "thinking", "thinking": step.thinking, "signature": step.signature}
        )
    if call := step.call:
        names = {"id": f"toolu_{call.id}", "name": call.name}
        blocks.append({"type": "tool_use", **names, "input": call.input})
    return blocks


def _told(step: Step) -> list[JsonObject]:
    blocks = [_text(step.answer)]
    if step.call:
        call_id = f"toolu_{step.call.id}"
        blocks = [{"tool_use_id": call_id, "type": "tool_result", "content": step.answer}]
    if step.image:
        source = {"type": "base64", "media_type": "image/png", "data": step.image}
        blocks.append({"type": "image", "source": source})
    return blocks


def events_of(step: Step) -> Iterator[JsonObject]:
    usage = {
        "input_tokens": step.usage.input,
        "cache_creation_input_tokens": step.usage.cache_write,
        "cache_read_input_tokens": step.usage.cache_read,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{step.id}", "type": "message", "role": "assistant", "model": MODEL}
    empty: JsonObject = {"content": [], "stop_reason": None, "stop_sequence": None}
    yield {"type": "message_start", "message": {**message, **empty, "usage": usage}}
    for index, block in enumerate(_said(step)):
        start, deltas = _streamed(block, step)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if step.call else "end_turn", "stop_sequence": None}
    usage = usage | {"output_tokens": step.usage.output}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _streamed(block: JsonObject, step: Step) -> tuple[JsonObject, list[JsonObject]]:
    if block["type"] == "text":
        return _text(""), [{"type": "text_delta", "text": piece} for piece in pieces(step.text)]
    if block["type"] == "tool_use":
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(step.arguments)]
        return block | {"input": {}}, deltas
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(step.thinking)]
    deltas.append({"type": "signature_delta", "signature": step.signature})
    return block | {"thinking": "", "signature": ""}, deltas
