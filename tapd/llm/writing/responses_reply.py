"""A reply as a Responses object or its events."""

from time import time

from tapd.llm.dialect import Delta
from tapd.llm.dialects.reading import arguments
from tapd.llm.jsontext import Json, JsonObject
from tapd.llm.model import Reply, Usage
from tapd.llm.writing.failures import Failure
from tapd.llm.writing.names import ToolName, fresh_id
from tapd.llm.writing.seals import SUMMARY
from tapd.llm.writing.writer import LiveWriter, stop_of

_DELTAS = {
    "text": "output_text.delta",
    "thinking": "reasoning_summary_text.delta",
    "call": "function_call_arguments.delta",
    "free_form": "custom_tool_call_input.delta",
}
_INCOMPLETE = {
    "max_tokens": "max_output_tokens",
    "model_context_window_exceeded": "max_output_tokens",
    "refusal": "content_filter",
}
# What a response repeats of its request.
_ECHOED: JsonObject = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
}


class ResponsesWriter(LiveWriter):
    response: JsonObject  # as it stands
    _item: JsonObject
    _where: JsonObject  # how events name the open block
    _sequence = 0

    def body(self, reply: Reply) -> JsonObject:
        self.stream(reply)
        return self.response

    def start(self, reply: Reply) -> None:
        self.response = {
            "id": reply.id or fresh_id("resp_"),
            "object": "response",
            "created_at": int(time()),
            "model": reply.model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            **{name: self._echo(name, default) for name, default in _ECHOED.items()},
            "output": [],
            "usage": None,
        }
        self._emit("created", response=self.response | {"output": []})
        self._emit("in_progress", response=self.response | {"output": []})

    def fail(self, failure: Failure) -> None:
        # OpenAI's SDK raises at the first of these events, and Codex reads the second.
        self._events.append(error_event(failure) | {"sequence_number": self._sequence})
        self._sequence += 1
        if hasattr(self, "response"):
            code = self._events[-1]["code"] or "server_error"
            self.response |= {"status": "failed", "error": {"code": code, "message": str(failure)}}
            self._emit("failed", response=self.response)

    def _open(self) -> None:
        if self._kind == "text":
            self._add_item("msg_", type="message", role="assistant", content=[])
            self._where["content_index"] = 0
            self._emit("content_part.added", **self._where, part=_output_text(""))
            self._where["logprobs"] = []
        else:
            self._add_item("rs_", type="reasoning", summary=[])

    def _open_call(self, call_id: str, tool: ToolName) -> None:
        call = {"call_id": call_id, "name": tool.name}
        if tool.namespace:
            call["namespace"] = tool.namespace
        if tool.is_search:
            self._kind = "search"
            item = {"call_id": call_id, "execution": "client", "arguments": {}}
            self._add_item("tsc_", type="tool_search_call", **item)
        elif tool.free_form:
            self._add_item("ctc_", type="custom_tool_call", **call, input="")
        else:
            self._add_item("fc_", type="function_call", **call, arguments="")

    def _add_item(self, id_prefix: str, **fields: Json) -> None:
        index = len(self.response["output"])
        self._item = {"id": fresh_id(id_prefix), **fields, "status": "in_progress"}
        self._where = {"item_id": self._item["id"], "output_index": index}
        self._emit("output_item.added", output_index=index, item=self._item)

    def _grow(self, text: str) -> None:
        if self._kind == "thinking" and "summary_index" not in self._where:
            self._where["summary_index"] = 0
            self._emit("reasoning_summary_part.added", **self._where, part=_summary_text(""))
        if self._kind in _DELTAS:
            self._emit(_DELTAS[self._kind], **self._where, delta=text)

    def _close(self, whole: str) -> None:
        item, where = self._item | {"status": "completed"}, self._where
        match self._kind:
            case "text":
                self._emit("output_text.done", **where, text=whole)
                del where["logprobs"]
                item["content"] = [_output_text(whole)]
                self._emit("content_part.done", **where, part=item["content"][0])
            case "thinking" if whole:
                item["summary"] = [_summary_text(whole)]
                self._emit("reasoning_summary_text.done", **where, text=whole)
                self._emit("reasoning_summary_part.done", **where, part=item["summary"][0])
            case "call":
                item["arguments"] = whole
                self._emit(
                    "function_call_arguments.done", **where, name=item["name"], arguments=whole
                )
            case "free_form":
                item["input"] = whole
                self._emit("custom_tool_call_input.done", **where, input=whole)
            case "search":
                item["arguments"] = arguments(whole)
        if self._signature:
            item["encrypted_content"] = self._signature
        self.response["output"].append(item)
        self._emit("output_item.done", output_index=self._where["output_index"], item=item)

    def _finish(self, reply: Reply) -> None:
        reason = _INCOMPLETE.get(stop_of(reply))
        status = "incomplete" if reason else "completed"
        self.response |= {
            "status": status,
            "incomplete_details": reason and {"reason": reason},
            "usage": _usage(reply.usage) if reply.usage else None,
        }
        self._emit(status, response=self.response)

    def _emit(self, kind: str, /, **fields: Json) -> None:
        event = {"type": f"response.{kind}", "sequence_number": self._sequence, **fields}
        self._sequence += 1
        self._events.append(event)

    def _echo(self, name: str, default: Json) -> Json:
        return default if (value := self._request.get(name)) is None else value


class CompactionWriter(ResponsesWriter):
    """Writes the reply's text as one `compaction` item.

    Given the messages that are `retained`, it answers as `/responses/compact` does.
    """

    def __init__(self, request: JsonObject, retained: list[JsonObject] | None) -> None:
        super().__init__(request, {})
        self._retained = retained
        self._summary = [SUMMARY]

    def body(self, reply: Reply) -> JsonObject:
        response = super().body(reply)
        if self._retained is None:
            return response
        messages = [*map(_as_output, self._retained)]
        kept = {name: response[name] for name in ("id", "created_at", "usage")}
        return kept | {"object": "response.compaction", "output": messages + response["output"]}

    def add(self, delta: Delta) -> None:
        if delta.kind == "text":
            self._summary.append(delta.text)

    def _finish(self, reply: Reply) -> None:
        summary = "".join(self._summary)
        item = {"id": fresh_id("cmp_"), "type": "compaction", "encrypted_content": summary}
        self.response["output"].append(item)
        self._emit("output_item.added", output_index=0, item=item)
        self._emit("output_item.done", output_index=0, item=item)
        super()._finish(reply)


def _as_output(message: JsonObject) -> JsonObject:
    content = message["content"]
    parts = [{"type": "input_text", "text": content}] if type(content) is str else content
    shell = {"id": fresh_id("msg_"), "type": "message", "status": "completed"}
    return shell | message | {"content": parts}


def error_event(failure: Failure) -> JsonObject:
    """One event with the fields of both the SSE error and the WebSocket error."""
    error = failure.body_for("openai_responses")["error"]
    status = failure.status_for("openai_responses")
    return {**error, "type": "error", "status": status, "error": error}


def _output_text(text: str) -> JsonObject:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _summary_text(text: str) -> JsonObject:
    return {"type": "summary_text", "text": text}


def _usage(usage: Usage) -> JsonObject:
    return {
        "input_tokens": usage.prompt,
        "input_tokens_details": {
            "cached_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
        },
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.prompt + usage.output,
    }
