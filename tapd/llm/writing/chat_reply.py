"""A reply as a Chat completion or its chunks."""

from time import time

from tapd.llm.jsontext import JsonObject
from tapd.llm.model import Reply, Thinking, Usage
from tapd.llm.writing.failures import Failure
from tapd.llm.writing.names import ToolName, fresh_id
from tapd.llm.writing.writer import LiveWriter, arguments_text, free_form_input, stop_of

_FINISH_REASONS = {
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}


class ChatWriter(LiveWriter):
    last_frame = b"data: [DONE]\n\n"
    _head: JsonObject

    @property
    def _legacy(self) -> bool:
        """Whether the client declared `functions`, and so expects one `function_call`."""
        return bool(self._request.get("functions")) and not self._request.get("tools")

    def body(self, reply: Reply) -> JsonObject:
        calls = []
        for call in reply.tool_calls:
            tool = self._tool(call.name)
            text = (free_form_input if tool.free_form else arguments_text)(call.input)
            calls.append(_call(call.id or fresh_id("call_"), tool, text))
        message: JsonObject = {
            "role": "assistant",
            "content": reply.text or (None if calls else ""),
        }
        if thinking := "".join(b.text for b in reply.blocks if isinstance(b, Thinking)):
            message["reasoning_content"] = thinking
        if calls and self._legacy:
            message["function_call"] = calls[0]["function"]
        elif calls:
            message["tool_calls"] = calls
        reason = self._finish_reason(reply)
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reason}
        usage = {"usage": chat_usage(reply.usage)} if reply.usage else {}
        return {**completion_head(reply, "chat.completion"), "choices": [choice], **usage}

    def start(self, reply: Reply) -> None:
        self._head = completion_head(reply, "chat.completion.chunk")
        self._chunk({"role": "assistant", "content": ""})

    def fail(self, failure: Failure) -> None:
        self._events.append(failure.body_for("openai_chat"))

    def _open(self) -> None:
        pass

    def _open_call(self, call_id: str, tool: ToolName) -> None:
        self._call_chunk(_call(call_id, tool, ""))

    def _grow(self, text: str) -> None:
        match self._kind:
            case "text":
                self._chunk({"content": text})
            case "thinking":
                self._chunk({"reasoning_content": text})
            case "call":
                self._call_chunk({"function": {"arguments": text}})
            case _:
                self._call_chunk({"custom": {"input": text}})

    def _close(self, whole: str) -> None:
        pass

    def _finish(self, reply: Reply) -> None:
        self._chunk({}, self._finish_reason(reply))
        match self._request.get("stream_options"):
            case {"include_usage": True} if reply.usage:
                self._events.append({**self._head, "choices": [], "usage": chat_usage(reply.usage)})

    def _call_chunk(self, call: JsonObject) -> None:
        if not self._legacy:
            self._chunk({"tool_calls": [{"index": self._calls - 1, **call}]})
        elif self._calls == 1:
            self._chunk({"function_call": call["function"]})

    def _chunk(self, delta: JsonObject, finish_reason: str | None = None) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        self._events.append({**self._head, "choices": [choice]})

    def _finish_reason(self, reply: Reply) -> str:
        reason = finish_reason(reply)
        return "function_call" if reason == "tool_calls" and self._legacy else reason


def finish_reason(reply: Reply) -> str:
    return _FINISH_REASONS.get(stop_of(reply), "stop")


def completion_head(reply: Reply, kind: str) -> JsonObject:
    reply_id = reply.id or fresh_id("chatcmpl-")
    return {"id": reply_id, "object": kind, "created": int(time()), "model": reply.model}


def chat_usage(usage: Usage) -> JsonObject:
    return {
        "prompt_tokens": usage.prompt,
        "completion_tokens": usage.output,
        "total_tokens": usage.prompt + usage.output,
        "prompt_tokens_details": {
            "cached_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
        },
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }


def _call(call_id: str, tool: ToolName, text: str) -> JsonObject:
    if tool.free_form:
        return {"id": call_id, "type": "custom", "custom": {"name": tool.name, "input": text}}
    return {"id": call_id, "type": "function", "function": {"name": tool.name, "arguments": text}}
