"""Gemini, also on Vertex and inside Code Assist's wrapper. Requests may be in snake case."""

from itertools import groupby

from tapd.llm.dialect import Dialect, Fold, Memo
from tapd.llm.dialects.gemini_fold import GeminiFold
from tapd.llm.dialects.reading import (
    BlockReaders,
    array,
    count,
    inclusive_usage,
    model_of,
    read_error,
    read_member,
    read_tools,
    role_of,
    stop_reason,
    string,
    tiered_charges,
    tool,
    without,
)
from tapd.llm.jsontext import Json, JsonObject
from tapd.llm.model import (
    Block,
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

_REFUSALS = "SAFETY RECITATION BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY MODEL_ARMOR"
_STOPS = {"STOP": "end_turn"} | dict.fromkeys(_REFUSALS.split(), "refusal")
_SIGNATURES = ("thoughtSignature", "thought_signature")


class Gemini(Dialect):
    name = "gemini"

    def read_request(self, path: str, request: JsonObject, memo: Memo) -> Conversation:
        inner = request.get("request") or request
        system = _either(inner, "systemInstruction", "system_instruction")
        read = ("request", "model", "systemInstruction", "system_instruction", "tools", "contents")
        return Conversation(
            model_of(path, request).removeprefix("models/"),
            tuple(block for each in memo.each(_message, array(system)) for block in each.blocks),
            read_tools(memo, _tools, inner.get("tools")),
            tuple(memo.each(_message, array(inner["contents"]))),
            without(request | inner, *read),
        )

    def read_reply(self, message: JsonObject) -> Reply:
        inner = message.get("response") or message
        candidates = array(inner.get("candidates"))
        candidate = min(candidates, key=lambda each: each.get("index") or 0) if candidates else {}
        blocks = _joined(_parts((candidate.get("content") or {}).get("parts")))
        blocked = (inner.get("promptFeedback") or {}).get("blockReason")
        model, counts = string(inner.get("modelVersion")), inner.get("usageMetadata") or {}
        usage = _usage(counts)
        return Reply(
            string(inner.get("responseId")),
            model,
            blocks,
            "refusal" if blocked else stop_reason(candidate.get("finishReason"), _STOPS, blocks),
            usage,
            tiered_charges(model, usage, string(counts.get("serviceTier")).lower()),
            read_error(message) or read_error(inner),
        )

    def fold(self) -> Fold:
        return GeminiFold()


def _either(source: JsonObject, camel: str, snake: str) -> Json:
    return source.get(camel, source.get(snake))


def _message(item: Json) -> Message:
    if type(item) is str:
        return Message("user", (Text(item),))
    role, blocks = role_of(item), _parts(item.get("parts", item if "text" in item else None))
    return Message(role, _joined(blocks) if role == "assistant" else blocks)


def _parts(parts: Json) -> tuple[Block, ...]:
    return tuple(map(_part, array(parts)))


def _part(part: Json) -> Block:
    block = read_member(_PARTS, part)
    if isinstance(block, Opaque) and type(part) is dict:
        return (
            read_member({}, without(part, *_SIGNATURES)) if part.keys() - _SIGNATURES else Text("")
        )
    return block


def _joined(blocks: tuple[Block, ...]) -> tuple[Block, ...]:
    """One block for each run of text: clients send it back either whole or as it was streamed."""
    kept = (block for block in blocks if type(block) is not Text or block.text)
    joined: list[Block] = []
    for kind, run in groupby(kept, type):
        pieces: list[Json] = list(run)
        if kind is Text:
            pieces = [Text("".join(piece.text for piece in pieces))]
        elif kind is Thinking:
            pieces = [Thinking("".join(piece.text for piece in pieces), pieces[-1].signature)]
        joined += pieces
    return tuple(joined)


def _text(part: JsonObject) -> Block:
    text = string(part["text"])
    return (
        Thinking(text, string(_either(part, *_SIGNATURES))) if part.get("thought") else Text(text)
    )


def _call(part: JsonObject) -> ToolCall:
    call = _either(part, "functionCall", "function_call")
    return ToolCall(string(call.get("id")), string(call["name"]), call.get("args") or {})


def _result(part: JsonObject) -> ToolResult:
    result = _either(part, "functionResponse", "function_response")
    response = result.get("response") or {}
    values = list(response.values())
    plain = len(values) == 1 and type(values[0]) is str
    blocks = (Text(values[0]) if plain else Opaque("json", response), *_parts(result.get("parts")))
    failed = bool(response.get("error"))
    return ToolResult(string(result.get("id")), blocks, failed, string(result.get("name")))


def _inline(part: JsonObject) -> Media:
    blob = _either(part, "inlineData", "inline_data")
    return Media(string(_either(blob, "mimeType", "mime_type")), string(blob["data"]))


def _file(part: JsonObject) -> Media:
    file = _either(part, "fileData", "file_data")
    media_type = string(_either(file, "mimeType", "mime_type")) or "*/*"
    return Media(media_type, url=string(_either(file, "fileUri", "file_uri")))


_PARTS: BlockReaders = {
    "text": _text,
    **dict.fromkeys(("functionCall", "function_call"), _call),
    **dict.fromkeys(("functionResponse", "function_response"), _result),
    **dict.fromkeys(("inlineData", "inline_data"), _inline),
    **dict.fromkeys(("fileData", "file_data"), _file),
}


def _tools(entry: JsonObject) -> tuple[Tool, ...]:
    keys = "functionDeclarations", "function_declarations"
    functions = (tool(each, _schema(each), each) for each in array(_either(entry, *keys)))
    built_in = (Tool(name, "", None, {name: entry[name]}) for name in without(entry, *keys))
    return *functions, *built_in


def _schema(declaration: JsonObject) -> Json:
    schema = _either(declaration, "parametersJsonSchema", "parameters_json_schema")
    return schema or declaration.get("parameters")


def _usage(counts: JsonObject) -> Usage | None:
    if not any(key.endswith("TokenCount") for key in counts):  # Vertex sends it early, bare
        return None
    prompt = count(counts, "promptTokenCount") + count(counts, "toolUsePromptTokenCount")
    thoughts = count(counts, "thoughtsTokenCount")
    output = count(counts, "candidatesTokenCount") + thoughts
    return inclusive_usage(prompt, count(counts, "cachedContentTokenCount"), 0, output, thoughts)


DIALECT = Gemini()
