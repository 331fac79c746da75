"""Anthropic Messages, also as served by Bedrock and Vertex."""

from tapd.llm.dialect import Dialect, Fold, Memo
from tapd.llm.dialects.anthropic_fold import AnthropicFold
from tapd.llm.dialects.reading import (
    BlockReaders,
    array,
    count,
    inner_mark,
    model_of,
    read_block,
    read_content,
    read_error,
    read_tools,
    role_of,
    string,
    tool,
    without,
)
from tapd.llm.jsontext import Json, JsonObject
from tapd.llm.model import (
    Block,
    Charge,
    Conversation,
    Media,
    Message,
    Opaque,
    Reply,
    Text,
    Thinking,
    Tool,
    ToolCall,
    ToolResult,
    Usage,
)

# A refusal that comes before any output is free, except in these categories.
_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")


class Anthropic(Dialect):
    name = "anthropic"

    def read_request(self, path: str, request: JsonObject, memo: Memo) -> Conversation:
        system = request.get("system")
        return Conversation(
            model_of(path, request),
            tuple(memo.each(_block, system)) if type(system) is list else _content(system),
            read_tools(memo, _tool, request.get("tools")),
            tuple(memo.each(_message, array(request["messages"]))),
            without(request, "model", "system", "tools", "messages"),
        )

    def read_reply(self, message: JsonObject) -> Reply:
        usage = message.get("usage")
        return Reply(
            string(message.get("id")),
            string(message.get("model")),
            _content(message.get("content")) + _content(message.get("incomplete_content")),
            string(message.get("stop_reason")) or None,
            _usage(usage) if usage else None,
            _charges(message) if usage else None,
            read_error(message),
        )

    def fold(self) -> Fold:
        return AnthropicFold()

    def is_warm_up(self, request: JsonObject) -> bool:
        limit = request.get("max_tokens")
        if limit == 0:  # only fills the prompt cache
            return True
        messages = array(request.get("messages"))
        prompt = _content(messages[0].get("content"))[-1:] if len(messages) == 1 else ()
        if limit == 1 and prompt == (Text("quota"),):
            return True
        # Claude Code streams its turns. One-token calls check a key or a model, or count tokens.
        probe = limit == 1 and not request.get("stream")
        return (probe or prompt == (Text("Warmup"),)) and _is_from_claude_code(request)

    def continues(self, request: JsonObject) -> str | None:
        match request.get("thread"):
            case {"type": "continue", "previous_message_id": str(earlier)}:
                return earlier
        return None

    def rebuild(self, earlier: JsonObject, message: JsonObject, request: JsonObject) -> JsonObject:
        held = {key: earlier[key] for key in ("system", "tools") if key in earlier}
        content = message.get("content")
        reply = [{"role": "assistant", "content": content}] if content else []
        messages = [*earlier["messages"], *reply, *request["messages"]]
        return without(request, "thread") | held | {"messages": messages}


def _is_from_claude_code(request: JsonObject) -> bool:
    match request.get("metadata"):
        case {"user_id": str(user)}:
            return '"device_id"' in user or ("_account_" in user and "_session_" in user)
    return False


def _message(item: JsonObject) -> Message:
    return Message(role_of(item), _content(item.get("content")))


def _content(content: Json) -> tuple[Block, ...]:
    return read_content(_BLOCKS, content)


def _block(block: Json) -> Block:
    return read_block(_BLOCKS, block)


def _tool(entry: JsonObject) -> tuple[Tool]:
    return (tool(entry, entry.get("input_schema"), entry),)


def _call(block: JsonObject) -> ToolCall:
    server = block["type"] != "tool_use"
    return ToolCall(string(block.get("id")), string(block["name"]), block.get("input", {}), server)


def _result(block: JsonObject) -> ToolResult:
    blocks = _content(block.get("content"))
    call_id, failed = string(block["tool_use_id"]), bool(block.get("is_error"))
    return ToolResult(call_id, blocks, failed, cache_mark=inner_mark(blocks))


def _media(block: JsonObject) -> Block:
    source, name = block["source"], string(block.get("title"))
    if source["type"] == "base64":
        return Media(string(source["media_type"]), string(source["data"]), name=name)
    if source["type"] == "url":
        family = "image/*" if block["type"] == "image" else "application/pdf"
        return Media(family, url=string(source["url"]), name=name)
    return Opaque(block["type"], without(block, "type", "cache_control"))


_SERVER_TOOLS = (
    "advisor",
    "bash_code_execution",
    "code_execution",
    "mcp",
    "text_editor_code_execution",
    "tool_search",
    "web_fetch",
    "web_search",
)
_BLOCKS: BlockReaders = {
    "text": lambda block: Text(string(block["text"])),
    "thinking": lambda block: Thinking(string(block["thinking"]), string(block.get("signature"))),
    "redacted_thinking": lambda block: Thinking("", string(block["data"]), redacted=True),
    "tool_use": _call,
    "server_tool_use": _call,
    "mcp_tool_use": _call,
    "tool_result": _result,
    **{f"{name}_tool_result": _result for name in _SERVER_TOOLS},
    "image": _media,
    "document": _media,
}


def _usage(usage: JsonObject) -> Usage:
    written = count(usage, "cache_creation_input_tokens")
    return Usage(
        count(usage, "input_tokens"),
        count(usage, "cache_read_input_tokens"),
        written,
        count(usage, "output_tokens"),
        count(usage, "output_tokens_details", "thinking_tokens"),
        min(written, count(usage, "cache_creation", "ephemeral_1h_input_tokens")),
    )


def _charges(message: JsonObject) -> tuple[Charge, ...] | None:
    model, usage = string(message.get("model")), message["usage"]
    steps = array(usage.get("iterations"))
    refused = _refused_for_free(message)
    variant = "speed=fast" if usage.get("speed") == "fast" else ""
    searches = count(usage, "server_tool_use", "web_search_requests")
    if not (steps or refused or variant or searches):
        return None
    charges = (
        Charge(string(step.get("model")) or model, _usage(step), variant)
        for step in steps or [usage]
    )
    paid = [charge for charge in charges if charge.usage.output or charge.model not in refused]
    *earlier, last = paid or [Charge(model, Usage())]
    return *earlier, last._replace(searches=searches)


def _refused_for_free(message: JsonObject) -> list[Json]:
    """The models that refused, and are not paid unless they had started to answer."""
    refusals = [
        (block["from"]["model"], block.get("trigger"))
        for block in array(message.get("content"))
        if type(block) is dict and block.get("type") == "fallback" and "from" in block
    ]
    if message.get("stop_reason") == "refusal":
        refusals.append((string(message.get("model")), message.get("stop_details")))
    return [model for model, why in refusals if (why or {}).get("category") not in _BILLED_REFUSALS]


DIALECT = Anthropic()
