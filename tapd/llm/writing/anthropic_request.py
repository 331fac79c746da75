"""A conversation as a request to Anthropic's Messages API."""

from tapd.llm.dialects.reading import without
from tapd.llm.jsontext import JsonObject
from tapd.llm.model import Block, Conversation, Media, Text, Thinking, ToolCall, ToolResult
from tapd.llm.writing import schemas
from tapd.llm.writing.anthropic_reply import thinking_block
from tapd.llm.writing.claude_models import abilities
from tapd.llm.writing.failures import no_counterpart
from tapd.llm.writing.names import CallIds, ToolName, portable
from tapd.llm.writing.options import BUDGETS, Options, OutputFormat, read_output_format
from tapd.llm.writing.request import Function, RequestWriter
from tapd.llm.writing.seals import UNSIGNED, unsealed
from tapd.llm.writing.writer import arguments_object

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_MAX_CACHE_MARKS = 4
_MIN_BUDGET = 1024


class AnthropicRequest(RequestWriter):
    def __init__(self, model: str, options: Options) -> None:
        super().__init__(model, options)
        self._able = abilities(model)
        self._ids = CallIds(portable)
        self._marks = 0

    def write(self, conversation: Conversation) -> JsonObject:
        options = self._options
        self._offer(conversation.tools)
        system = self._texts(self._without_billing_line(conversation.system))
        messages = self._messages(conversation, system)
        body: JsonObject = {
            "model": self._model,
            "max_tokens": options.max_tokens or self._able.max_tokens,
        }
        if options.stream:
            body["stream"] = True
        if options.stop:
            self._write_stops(body)
        if options.user:
            body["metadata"] = {"user_id": portable(options.user, 256)}
        if options.effort and options.effort != "none":
            self._write_thinking(body, options.effort)
        if options.output_format:
            _write_format(options.output_format, body, system)
        self._write_sampling(body)
        if self._has_tools():
            self._write_tools(body)
        if system:
            body["system"] = system
        if not self._marks:
            # One mark moves with the conversation. The other serves every one with this prompt.
            body["cache_control"] = mark = {"type": "ephemeral"}
            for stable in (system or body.get("tools", []))[-1:]:
                stable["cache_control"] = mark
        body["messages"] = messages
        return body

    def _messages(self, conversation: Conversation, system: list[JsonObject]) -> list[JsonObject]:
        """Neighbours of one role become one turn, which starts with its tool results."""
        messages: list[JsonObject] = []
        role = ""
        content: list[JsonObject] = []
        results = 0
        for message in conversation.messages:
            if message.role in ("system", "developer"):
                system += self._texts(message.blocks)
                continue
            for block in message.blocks:
                if not (written := self._block(block)):
                    continue
                if message.role != role:
                    role, content, results = message.role, [], 0
                    messages.append({"role": role, "content": content})
                if type(block) is ToolResult:
                    content.insert(results, written)
                    results += 1
                else:
                    content.append(written)
                if block.cache_mark:
                    self._mark(written, block.cache_mark)
        roles = (message.role for message in reversed(conversation.messages))
        if not messages or (role == "assistant" and next(roles) == "user"):
            # Anthropic takes no blank turn, and without one the turn before would be a prefill.
            messages.append({"role": "user", "content": [_text("(no message)")]})
        elif role == "assistant" and (prefill := content[-1].get("text", ""))[-1:].isspace():
            content[-1]["text"] = prefill.rstrip()
            self._drop("whitespace that ends a prefill")
        return messages

    def _block(self, block: Block) -> JsonObject | None:
        if type(block) is ToolResult:
            return self._result(block)
        if type(block) is ToolCall:
            name, value = self._call(block)
            call_id = self._ids.of_call(block.id)
            return {
                "type": "tool_use",
                "id": call_id,
                "name": name,
                "input": arguments_object(value),
            }
        if type(block) is Media:
            return _media(block)
        if type(block) is Thinking:
            if own := unsealed(block):
                return thinking_block(own)
            if block.signature and block.signature != UNSIGNED:
                self._drop("another vendor's reasoning")
            return None
        return _text(block.text if type(block) is Text else self._as_text(block))

    def _result(self, result: ToolResult) -> JsonObject:
        written: JsonObject = {
            "type": "tool_result",
            "tool_use_id": self._ids.of_result(result.call_id),
        }
        blocks = result.blocks
        if len(blocks) == 1 and type(blocks[0]) is Text:
            written["content"] = blocks[0].text
        else:
            written["content"] = [*filter(None, map(self._block, blocks))] or ""
        if result.is_error:
            written["is_error"] = True
        return written

    def _texts(self, blocks: tuple[Block, ...]) -> list[JsonObject]:
        texts = []
        for block in blocks:
            if written := _text(self._as_text(block)):
                texts.append(written)
                if block.cache_mark:
                    self._mark(written, block.cache_mark)
        return texts

    def _mark(self, written: JsonObject, lifetime: str) -> None:
        self._marks += 1
        if self._marks > _MAX_CACHE_MARKS:
            self._drop("cache_control past the fourth")
        else:
            ttl = {"ttl": "1h"} if lifetime == "1h" else {}
            written["cache_control"] = {"type": "ephemeral", **ttl}

    def _write_stops(self, body: JsonObject) -> None:
        if stops := [stop for stop in self._options.stop if stop.strip()]:
            body["stop_sequences"] = stops
        if len(stops) < len(self._options.stop):
            self._drop("stop (whitespace only)")

    def _write_thinking(self, body: JsonObject, effort: str) -> None:
        is_forced = self._options.tool_choice not in ("auto", "none")
        if self._able.thinking == "adaptive":
            body["thinking"] = {"type": "adaptive"}
            body["output_config"] = {"effort": "low" if effort == "minimal" else effort}
        elif self._able.thinking and not is_forced and body["max_tokens"] > _MIN_BUDGET:
            budget = max(_MIN_BUDGET, min(BUDGETS[effort], body["max_tokens"] * 3 // 4))
            body["thinking"] = {"type": "enabled", "budget_tokens": budget}
        else:
            self._drop("reasoning_effort")

    def _write_sampling(self, body: JsonObject) -> None:
        room = 0 if "thinking" in body else self._able.sampling
        given = {"temperature": self._options.temperature, "top_p": self._options.top_p}
        for name, value in given.items():
            if value is not None and room:
                body[name], room = min(value, 1), room - 1
                if value > 1:
                    self._drop(f"{name} above 1")
            elif value is not None:
                self._drop(name)

    def _write_tools(self, body: JsonObject) -> None:
        body["tools"] = [*map(self._tool, self._functions.values())]
        choice = self._options.tool_choice
        written: JsonObject = (
            {"type": "tool", "name": choice.portable}
            if isinstance(choice, ToolName)
            else {"type": "any" if choice == "required" else choice}
        )
        if not self._options.parallel_calls and choice != "none":
            written["disable_parallel_tool_use"] = True
        body["tool_choice"] = written

    def _tool(self, function: Function) -> JsonObject:
        written: JsonObject = {"name": function.name}
        if function.description:
            written["description"] = function.description
        written["input_schema"] = function.schema
        if function.strict and (schema := _enforceable(function.schema, self._model)):
            written |= {"input_schema": schema, "strict": True}
        elif function.strict:
            self._drop(f"tools.{function.name}.strict")
        if function.cache_mark:
            self._mark(written, function.cache_mark)
        return written


def with_format_fitted(request: JsonObject) -> JsonObject:
    """Anthropic's own `request`, whose output format may be one that Anthropic would refuse."""
    output = read_output_format("anthropic", request)
    given = request.get("system") or []
    system = [{"type": "text", "text": given}] if type(given) is str else [*given]
    fitted = request | {"output_config": without(request["output_config"], "format")}
    if output:
        _write_format(output, fitted, system)
    if not fitted["output_config"]:
        del fitted["output_config"]
    return fitted | {"system": system} if system else fitted


def _write_format(output: OutputFormat, body: JsonObject, system: list[JsonObject]) -> None:
    if schema := _enforceable(output.schema, body["model"]):
        if output.description:
            schema = {"description": output.description} | schema
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
    else:
        system.append({"type": "text", "text": schemas.instruction(output)})


def _enforceable(schema: JsonObject | None, model: str) -> JsonObject | None:
    return schemas.for_anthropic(schema) if schema and abilities(model).structured_output else None


def _text(text: str) -> JsonObject | None:
    """Anthropic refuses a block that is blank."""
    return {"type": "text", "text": text} if text and not text.isspace() else None


def _media(media: Media) -> JsonObject:
    media_type = media.media_type.lower().replace("image/jpg", "image/jpeg")
    if media.url and media_type in ("image/*", "application/pdf"):
        source = {"type": "url", "url": media.url}
    elif media_type in (*_IMAGE_TYPES, "application/pdf"):
        source = {"type": "base64", "media_type": media_type, "data": media.data}
    else:
        raise no_counterpart("messages", f"content of type {media.media_type}")
    if media_type.startswith("image/"):
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, **({"title": media.name} if media.name else {})}
