"""Amazon Bedrock's Converse."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from tapd.llm.dialect import Dialect, Fold, Memo
from tapd.llm.dialects.bedrock_converse_fold import ConverseFold
from tapd.llm.dialects.reading import (
    BlockReaders,
    array,
    count,
    model_of,
    read_error,
    read_member,
    role_of,
    stop_reason,
    string,
    tool,
    without,
)
from tapd.llm.jsontext import Json, JsonObject
from tapd.llm.model import (
    Block,
    Content,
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

_C = TypeVar("_C", bound=Content)

_STOPS = {"guardrail_intervened": "refusal", "content_filtered": "refusal"}
_DOCUMENTS = {"txt": "text/plain", "md": "text/markdown", "csv": "text/csv", "html": "text/html"}


class BedrockConverse(Dialect):
    name = "bedrock_converse"

    def read_request(self, path: str, request: JsonObject, memo: Memo) -> Conversation:
        system, config = array(request.get("system")), request.get("toolConfig") or {}
        tools = array(config.get("tools"))
        choice = {"toolConfig": rest} if (rest := without(config, "tools")) else {}
        return Conversation(
            model_of(path, request),
            _with_cache_points(system, memo.each(_block, system)),
            _with_cache_points(tools, memo.each(_tool, tools)),
            tuple(memo.each(_message, array(request.get("messages")))),
            without(request, "system", "toolConfig", "messages") | choice,
        )

    def read_reply(self, message: JsonObject) -> Reply:
        blocks = _message((message.get("output") or {}).get("message") or {}).blocks
        router = (message.get("trace") or {}).get("promptRouter") or {}
        usage = message.get("usage")
        return Reply(
            model=string(router.get("invokedModelId")),
            blocks=blocks,
            stop=stop_reason(message.get("stopReason"), _STOPS, blocks),
            usage=_usage(usage) if usage else None,
            error=read_error(message),
        )

    def fold(self) -> Fold:
        return ConverseFold()


def _with_cache_points(entries: list[Json], read: Iterable[_C]) -> tuple[_C, ...]:
    """A cache point is an entry of its own, which marks the one before it."""
    marked: list[_C] = []
    for entry, content in zip(entries, read, strict=True):
        if type(entry) is not dict or "cachePoint" not in entry:
            marked.append(content)
        elif marked:
            lifetime = string(entry["cachePoint"].get("ttl")) or "5m"
            marked[-1] = replace(marked[-1], cache_mark=lifetime)
    return tuple(marked)


def _message(item: JsonObject) -> Message:
    content = array(item.get("content"))
    return Message(role_of(item), _with_cache_points(content, map(_block, content)))


def _block(block: Json) -> Block:
    return read_member(_BLOCKS, block)


def _tool(entry: JsonObject) -> Tool:
    declaration = entry.get("toolSpec") or entry.get("systemTool") or {}
    return tool(declaration, (declaration.get("inputSchema") or {}).get("json"), entry)


def _call(block: JsonObject) -> ToolCall:
    call = block["toolUse"]
    server = call.get("type") == "server_tool_use"
    return ToolCall(string(call["toolUseId"]), string(call["name"]), call.get("input", {}), server)


def _result(block: JsonObject) -> ToolResult:
    result = block["toolResult"]
    blocks = tuple(map(_block, array(result.get("content"))))
    return ToolResult(string(result["toolUseId"]), blocks, result.get("status") == "error")


def _reasoning(block: JsonObject) -> Thinking:
    content = block["reasoningContent"]
    if "redactedContent" in content:
        return Thinking("", string(content["redactedContent"]), redacted=True)
    said = content["reasoningText"]
    return Thinking(string(said.get("text")), string(said.get("signature")))


def _media(block: JsonObject) -> Media:
    [(family, media)] = block.items()
    form, source = string(media["format"]), media["source"]
    document = _DOCUMENTS.get(form, f"application/{form}")
    media_type = document if family == "document" else f"{family}/{form}"
    name = string(media.get("name"))
    if "bytes" in source:
        return Media(media_type, string(source["bytes"]), name=name)
    return Media(media_type, url=string(source["s3Location"]["uri"]), name=name)


def _cited(block: JsonObject) -> Text:
    return Text("".join(part["text"] for part in block["citationsContent"]["content"]))


_BLOCKS: BlockReaders = {
    "text": lambda block: Text(string(block["text"])),
    "json": lambda block: Opaque("json", block["json"]),
    "toolUse": _call,
    "toolResult": _result,
    "reasoningContent": _reasoning,
    "citationsContent": _cited,
    **dict.fromkeys(("image", "document", "video", "audio"), _media),
}


def _usage(usage: JsonObject) -> Usage:
    written = count(usage, "cacheWriteInputTokens")
    details = array(usage.get("cacheDetails"))
    for_an_hour = sum(count(each, "inputTokens") for each in details if each.get("ttl") == "1h")
    return Usage(
        count(usage, "inputTokens"),
        count(usage, "cacheReadInputTokens"),
        written,
        count(usage, "outputTokens"),
        cache_write_1h=min(written, for_an_hour),
    )


DIALECT = BedrockConverse()
