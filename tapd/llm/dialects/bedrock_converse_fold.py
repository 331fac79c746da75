"""Folds a Converse stream. Each event is an object with one member, named for its type."""

from collections.abc import Sequence

from tapd.llm.dialect import Delta, DeltaKind, Fold, Path
from tapd.llm.dialects.folding import JsonPieces, append, overlay, settled, stream_error
from tapd.llm.dialects.reading import string, without
from tapd.llm.jsontext import Json, JsonObject

_DELTA = ("contentBlockDelta", "delta")


class ConverseFold(Fold):
    def __init__(self) -> None:
        self._message: JsonObject = {}
        self._content: dict[int, JsonObject] = {}

    def feed(self, event: JsonObject) -> Sequence[Delta]:
        match event:
            case {"contentBlockDelta": body}:
                index = int(body.get("contentBlockIndex") or 0)
                block = self._content.setdefault(index, {})
                members = body["delta"].items()
                return [
                    delta
                    for name, news in members
                    for delta in _grow(str(index), block, name, news)
                ]
            case {"contentBlockStart": body}:
                return self._open(int(body.get("contentBlockIndex") or 0), body.get("start") or {})
            case {"messageStop": body} | {"metadata": body}:
                overlay(self._message, without(body, "p"))
                self.finished |= "messageStop" in event
            case _ if error := stream_error(event):
                self._message["error"] = settled(error)
                self.finished = True
        return ()

    def message(self) -> JsonObject:
        content = [_finish(self._content[index]) for index in sorted(self._content)]
        said = {"role": "assistant", "content": [block for block in content if block]}
        message: JsonObject = settled({"output": {"message": said}} | self._message)
        return message

    def _open(self, index: int, start: JsonObject) -> Sequence[Delta]:
        block = self._content[index] = settled(dict(start))
        if call := block.get("toolUse"):
            call.setdefault("input", {})
            if call.get("type") != "server_tool_use":
                call_id, name = string(call.get("toolUseId")), string(call.get("name"))
                return [Delta(str(index), "tool_input", "", (), call_id, name)]
        return ()


def _grow(key: str, block: JsonObject, name: str, news: Json) -> list[Delta]:
    path: Path = (*_DELTA, name)
    match name:
        case "text":
            append(block, name, news)
            return [Delta(key, "text", news, path)]
        case "toolUse":
            if text := string(news["input"]):
                append(block.setdefault(name, {}), "input", text, JsonPieces)
            return [Delta(key, "tool_input", text, (*path, "input"))]
        case "reasoningContent":
            return _grow_reasoning(key, block.setdefault(name, {}), news, path)
        case "toolResult":
            block.setdefault(name, {}).setdefault("content", []).extend(settled(news))
            texts = ((n, part["text"]) for n, part in enumerate(news) if "text" in part)
            return [Delta(key, "other", string(text), (*path, n, "text")) for n, text in texts]
        case "citation":
            block.setdefault("citations", []).append(settled(news))
        case _:
            overlay(block, {name: news})
    return []


def _grow_reasoning(key: str, reasoning: JsonObject, news: JsonObject, path: Path) -> list[Delta]:
    deltas = []
    for field, text in news.items():
        if field == "redactedContent":
            append(reasoning, field, text)
        else:
            append(reasoning.setdefault("reasoningText", {}), field, text)
            kind: DeltaKind = "thinking" if field == "text" else "signature"
            deltas.append(Delta(key, kind, text, (*path, field)))
    return deltas


def _finish(block: JsonObject) -> JsonObject:
    if "citations" not in block:
        return block
    cited = {"content": [{"text": block.get("text", "")}], "citations": block["citations"]}
    return {"citationsContent": cited}
