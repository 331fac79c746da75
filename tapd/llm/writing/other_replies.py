"""Replies in the APIs that are only ever written whole: Completions, Gemini and Converse."""

from collections.abc import Iterator
from dataclasses import replace

from tapd.llm.jsontext import JsonObject
from tapd.llm.model import Block, Reply, Text, Thinking, ToolCall, Usage
from tapd.llm.writing.chat_reply import ChatWriter, chat_usage, completion_head, finish_reason
from tapd.llm.writing.names import fresh_id
from tapd.llm.writing.writer import Writer, arguments_object, arguments_text, pieces, stop_of


class CompletionsWriter(Writer):
    last_frame = ChatWriter.last_frame

    def body(self, reply: Reply) -> JsonObject:
        reason = finish_reason(replace(reply, blocks=()))
        choice = {"index": 0, "text": reply.text, "logprobs": None, "finish_reason": reason}
        head = completion_head(replace(reply, id=reply.id or fresh_id("cmpl-")), "text_completion")
        return {**head, "choices": [choice], "usage": chat_usage(reply.usage or Usage())}

    def stream(self, reply: Reply) -> list[JsonObject]:
        return [self.body(reply)]


class GeminiWriter(Writer):
    def body(self, reply: Reply) -> JsonObject:
        usage = reply.usage or Usage()
        reason = {"max_tokens": "MAX_TOKENS", "refusal": "SAFETY"}.get(stop_of(reply), "STOP")
        content = {"role": "model", "parts": [*filter(None, map(_gemini_part, reply.blocks))]}
        message = {
            "candidates": [{"index": 0, "content": content, "finishReason": reason}],
            "usageMetadata": {
                "promptTokenCount": usage.prompt,
                "cachedContentTokenCount": usage.cache_read,
                "candidatesTokenCount": max(0, usage.output - usage.reasoning),
                "thoughtsTokenCount": usage.reasoning,
                "totalTokenCount": usage.prompt + usage.output,
            },
            "modelVersion": reply.model,
            "responseId": reply.id or fresh_id(""),
        }
        return {"response": message} if "request" in self._request else message  # Code Assist

    def stream(self, reply: Reply) -> list[JsonObject]:
        return [self.body(reply)]


def _gemini_part(block: Block) -> JsonObject | None:
    match block:
        case Text(text):
            return {"text": text}
        case Thinking(text, signature):
            signed = {"thoughtSignature": signature} if signature else {}
            return {"text": text, "thought": True, **signed}
        case ToolCall(call_id, name, value, server=False):
            return {"functionCall": {"id": call_id, "name": name, "args": arguments_object(value)}}
    return None


class ConverseWriter(Writer):
    """Each of its events is an object with one member, whose name is the event's."""

    def body(self, reply: Reply) -> JsonObject:
        content = [*filter(None, map(_converse_block, reply.blocks))]
        message = {"role": "assistant", "content": content}
        return {"output": {"message": message}, **_converse_stop(reply), **_converse_usage(reply)}

    def stream(self, reply: Reply) -> list[JsonObject]:
        events: list[JsonObject] = [{"messageStart": {"role": "assistant"}}]
        for index, block in enumerate(filter(None, map(_converse_block, reply.blocks))):
            where = {"contentBlockIndex": index}
            if call := block.get("toolUse"):
                start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
                events.append({"contentBlockStart": {**where, "start": start}})
            events += (
                {"contentBlockDelta": {**where, "delta": d}} for d in _converse_deltas(block)
            )
            events.append({"contentBlockStop": where})
        return [
            *events,
            {"messageStop": _converse_stop(reply)},
            {"metadata": _converse_usage(reply)},
        ]


def _converse_block(block: Block) -> JsonObject | None:
    match block:
        case Text(text):
            return {"text": text}
        case Thinking(signature=data, redacted=True):
            return {"reasoningContent": {"redactedContent": data}}
        case Thinking(text, signature):
            return {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}
        case ToolCall(call_id, name, value, server=False):
            use = {"toolUseId": call_id or fresh_id("tooluse_"), "name": name}
            return {"toolUse": {**use, "input": arguments_object(value)}}
    return None


def _converse_deltas(block: JsonObject) -> Iterator[JsonObject]:
    match block:
        case {"text": text}:
            yield from ({"text": piece} for piece in pieces(text))
        case {"toolUse": {"input": value}}:
            yield {"toolUse": {"input": arguments_text(value)}}
        case {"reasoningContent": {"reasoningText": fields}}:
            yield from ({"reasoningContent": {name: text}} for name, text in fields.items() if text)
        case _:
            yield block


def _converse_stop(reply: Reply) -> JsonObject:
    stop = stop_of(reply)
    return {"stopReason": "content_filtered" if stop == "refusal" else stop}


def _converse_usage(reply: Reply) -> JsonObject:
    usage = reply.usage or Usage()
    counts = {
        "inputTokens": usage.input,
        "outputTokens": usage.output,
        "cacheReadInputTokens": usage.cache_read,
        "cacheWriteInputTokens": usage.cache_write,
        "totalTokens": usage.prompt + usage.output,
    }
    return {"usage": counts, "metrics": {"latencyMs": 0}}
