"""Folds a stream of Gemini's chunks, each of which has the shape of a whole reply."""

import re
from collections.abc import Sequence

import orjson

from tapd.llm.dialect import Delta, DeltaKind, Fold, Path
from tapd.llm.dialects.folding import append, overlay, settled, stream_error
from tapd.llm.dialects.reading import string, without
from tapd.llm.jsontext import Json, JsonObject

_STEP = r"""\[(\d+)\]|\[['"]([^'"]*)['"]\]|\.([^.\[]+)"""  # of a JSON path


class GeminiFold(Fold):
    def __init__(self) -> None:
        self._reply: JsonObject = {}
        self._outer: JsonObject = {}  # Code Assist's wrapper, and an error
        self._wrapped = False
        self._candidates: dict[int, _Candidate] = {}

    def feed(self, event: JsonObject) -> Sequence[Delta]:
        path: Path = ()
        if "response" in event:
            self._wrapped = True
            overlay(self._outer, without(event, "response"))
            event, path = event["response"] or {}, ("response",)
        if error := stream_error(event):
            self._outer["error"] = settled(error)
        overlay(self._reply, without(event, "candidates", "error"))
        deltas: list[Delta] = []
        for position, news in enumerate(event.get("candidates") or ()):
            index = int(news.get("index") or 0)
            if index not in self._candidates:
                self._candidates[index] = _Candidate(index)
            deltas += self._candidates[index].feed(news, (*path, "candidates", position))
            if news.get("finishReason") and not index:
                self.finished = True
        if self._outer.get("error") or (event.get("promptFeedback") or {}).get("blockReason"):
            self.finished = True
        return deltas

    def message(self) -> JsonObject:
        drafts = [self._candidates[index].draft for index in sorted(self._candidates)]
        reply = ({"candidates": drafts} if drafts else {}) | self._reply
        message: JsonObject = settled(
            ({"response": reply} if self._wrapped else reply) | self._outer
        )
        return message


class _Candidate:
    def __init__(self, index: int) -> None:
        self._index = index
        self._parts: list[JsonObject] = []
        self._call: JsonObject | None = None  # one whose arguments are still coming
        self.draft: JsonObject = {"content": {"role": "model", "parts": self._parts}}

    def feed(self, news: JsonObject, path: Path) -> list[Delta]:
        overlay(self.draft, without(news, "content"))
        deltas: list[Delta] = []
        for position, part in enumerate((news.get("content") or {}).get("parts") or ()):
            place = (*path, "content", "parts", position)
            if type(part.get("text")) is str:
                deltas += self._take_text(part, (*place, "text"))
            elif part.get("functionCall") is not None:
                deltas += self._take_call(part, (*place, "functionCall"))
            else:
                self._parts.append(settled(part))
        if self._index:  # only the first candidate is the reply
            return [Delta(delta.block, "other", delta.text, delta.path) for delta in deltas]
        return deltas

    @property
    def _block(self) -> str:
        return f"{self._index}.{len(self._parts)}"

    def _take_text(self, part: JsonObject, path: Path) -> list[Delta]:
        text, thought = part["text"], bool(part.get("thought"))
        if not text and len(part) == 1:
            return []
        last = self._parts[-1] if self._parts else {}
        if "text" not in last or (text and bool(last.get("thought")) != thought):
            self._parts.append(last := {})
        append(last, "text", text)
        overlay(last, without(part, "text") if text else without(part, "text", "thought"))
        kind: DeltaKind = "thinking" if thought else "text"
        return [Delta(self._block, kind, text, path)] if text else []

    def _take_call(self, part: JsonObject, path: Path) -> list[Delta]:
        news = part["functionCall"]
        deltas = []
        if self._call is None or news.get("name"):
            self._call = settled(without(news, "partialArgs", "willContinue"))
            self._parts.append(settled(part) | {"functionCall": self._call})
            call_id, name = string(news.get("id")), string(news.get("name"))
            deltas.append(Delta(self._block, "tool_input", "", (), call_id, name))
        call = self._call or {}
        for position, piece in enumerate(
            news.get("partialArgs") or ()
        ):  # as Vertex can stream them
            _set_argument(call.setdefault("args", {}), piece)
            if text := piece.get("stringValue"):
                place = (*path, "partialArgs", position, "stringValue")
                deltas.append(Delta(self._block + piece["jsonPath"], "other", text, place))
        if not news.get("willContinue"):
            whole = orjson.dumps(settled(call.get("args") or {})).decode()
            deltas.append(Delta(self._block, "tool_input", whole, ()))
            self._call = None
        return deltas


def _set_argument(holder: Json, piece: JsonObject) -> None:
    found = re.findall(_STEP, piece["jsonPath"])
    steps = [int(number) if number else quoted or name for number, quoted, name in found]
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if step == len(holder) and type(holder) is list:
            holder.append(None)
        held = holder[step] if type(holder) is list else holder.get(step)
        if type(holder) is dict and type(step) is int:
            raise TypeError("an argument's path has an index where a name belongs")
        if following is not None:
            holder[step] = holder = held or ([] if type(following) is int else {})
        elif "stringValue" in piece:
            slot = {"value": held}
            append(slot, "value", piece["stringValue"])
            holder[step] = slot["value"]
        else:
            holder[step] = piece.get("numberValue", piece.get("boolValue"))
