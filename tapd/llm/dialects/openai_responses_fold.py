"""Folds a stream of Responses events.

Text comes twice: in deltas, and then whole when its item is done. Some servers leave out the
deltas, so whatever a finished item has beyond them becomes a last delta.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tapd.llm.dialect import Delta, DeltaKind, Fold, Path
from tapd.llm.dialects.folding import append, settled, stream_error
from tapd.llm.dialects.reading import array, string, without
from tapd.llm.jsontext import Json, JsonObject


class _Place(NamedTuple):
    """Where one kind of text goes: in a field of its item, or of a part in a list of the item."""

    item_type: str
    kind: DeltaKind
    field: str
    parts: str = ""
    part_type: str = ""


_PLACES = {
    "response.output_text.delta": _Place("message", "text", "text", "content", "output_text"),
    "response.refusal.delta": _Place("message", "text", "refusal", "content", "refusal"),
    "response.reasoning_text.delta": _Place(
        "reasoning", "thinking", "text", "content", "reasoning_text"
    ),
    "response.reasoning_summary_text.delta": _Place(
        "reasoning", "thinking", "text", "summary", "summary_text"
    ),
    "response.function_call_arguments.delta": _Place("function_call", "tool_input", "arguments"),
    "response.custom_tool_call_input.delta": _Place("custom_tool_call", "tool_input", "input"),
    "response.mcp_call_arguments.delta": _Place("mcp_call", "other", "arguments"),
    "response.code_interpreter_call_code.delta": _Place("code_interpreter_call", "other", "code"),
}
_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.done")


class ResponsesFold(Fold):
    def __init__(self) -> None:
        self._response: JsonObject = {}
        self._items: dict[int, JsonObject] = {}
        self._indexes: dict[str, int] = {}  # by id, for servers that send no `output_index`
        self._open: int | None = None
        self._told: dict[str, int] = {}  # how much of each block has gone out in deltas

    def feed(self, event: JsonObject) -> Sequence[Delta]:
        kind = string(event.get("type"))
        if place := _PLACES.get(kind):
            return self._grow(place, event)
        if kind.endswith(".delta"):
            return _other_deltas(kind, event)
        if kind in ("response.output_item.added", "response.output_item.done"):
            return self._take_item(event, done=kind.endswith("done"))
        if kind in ("response.content_part.added", "response.reasoning_summary_part.added"):
            return self._take_part(event, "summary" if "summary" in kind else "content")
        if kind == "response.output_text.annotation.added":
            part = _part(
                self._item(event, "message")[1], _PLACES["response.output_text.delta"], event
            )
            part.setdefault("annotations", []).append(settled(event["annotation"]))
        elif type(event.get("response")) is dict:
            return self._take_response(kind, event["response"])
        elif (error := stream_error(event)) or kind == "error":
            self._response["error"] = settled(error or without(event, "type", "sequence_number"))
            self.finished = True
        return ()

    def message(self) -> JsonObject:
        items = [self._items[index] for index in sorted(self._items)]
        output = self._response.get("output") if self.finished else None
        message: JsonObject = settled(self._response | {"output": output or items})
        return message

    def _take_response(self, kind: str, response: JsonObject) -> list[Delta]:
        self._response |= settled(without(response, "error"))
        self._response["error"] = settled(response.get("error")) or self._response.get("error")
        if kind not in _ENDS:
            return []
        self.finished = True
        if response.get("status") in (None, "in_progress"):
            self._response["status"] = kind.removeprefix("response.").replace("done", "completed")
        deltas = []
        for position, item in enumerate(array(self._response.get("output"))):
            index = self._indexes.get(string(item.get("id")), position)
            streamed = self._items.get(index, {})
            # The end encrypts reasoning anew, but clients send back what its own event had.
            if "encrypted_content" in item and streamed.get("encrypted_content"):
                item["encrypted_content"] = streamed["encrypted_content"]
            if streamed.get("type", item.get("type")) == item.get("type"):
                deltas += self._catch_up(index, item, None)
        return deltas

    def _take_item(self, event: JsonObject, done: bool) -> list[Delta]:
        item = event["item"]
        item_id = string(item.get("id"))
        index = event.get("output_index", self._indexes.get(item_id))
        if index is None:
            index = len(self._items)
            if done and self._open is not None and self._items[self._open]["type"] == item["type"]:
                index = self._open
        index = int(index)
        self._items[index] = settled(item)
        self._open = None if done else index
        if item_id:
            self._indexes[item_id] = index
        return self._catch_up(index, item, None if done else ("item",))

    def _take_part(self, event: JsonObject, parts: str) -> list[Delta]:
        news = event["part"]
        place = next((p for p in _PLACES.values() if p.part_type == news.get("type")), None)
        if place is None or place.parts != parts:
            return []
        index, item = self._item(event, place.item_type)
        _part(item, place, event).update(settled(news))
        block = _block(index, place, event.get(f"{parts}_index") or 0)
        return self._tell_rest(block, place, news, ("part",))

    def _grow(self, place: _Place, event: JsonObject) -> list[Delta]:
        index, item = self._item(event, place.item_type)
        append(
            _part(item, place, event) if place.parts else item, place.field, text := event["delta"]
        )
        block = _block(index, place, event.get(f"{place.parts}_index") or 0)
        self._told[block] = self._told.get(block, 0) + len(text)
        return [Delta(block, place.kind, text, ("delta",))]

    def _item(self, event: JsonObject, item_type: str) -> tuple[int, JsonObject]:
        index = event.get("output_index")
        if index is None:
            index = self._indexes.get(string(event.get("item_id")), self._open)
        index = len(self._items) if index is None else int(index)
        if index not in self._items:
            role = {"role": "assistant"} if item_type == "message" else {}
            self._items[index], self._open = {"type": item_type, **role}, index
        return index, self._items[index]

    def _catch_up(self, index: int, item: JsonObject, path: Path | None) -> list[Delta]:
        """The deltas that `item` still lacks. It has a `path` if more of its text may follow."""
        deltas = []
        for place, number, holder in _texts(item):
            block = _block(index, place, number)
            if place.kind == "tool_input" and f"{block}.opened" not in self._told:
                self._told[f"{block}.opened"] = 0
                call_id, name = string(item.get("call_id")), string(item.get("name"))
                deltas.append(Delta(block, place.kind, "", (), call_id, name))
            inner = (*path, place.parts, number) if path and place.parts else path
            deltas += self._tell_rest(block, place, holder, inner)
        return deltas

    def _tell_rest(
        self, block: str, place: _Place, holder: JsonObject, path: Path | None
    ) -> list[Delta]:
        text, told = holder.get(place.field), self._told.get(block, 0)
        if type(text) is not str or len(text) <= told:
            return []
        self._told[block] = len(text)
        return [
            Delta(block, place.kind, text[told:], (*path, place.field) if path and not told else ())
        ]


def _block(index: int, place: _Place, number: int) -> str:
    return f"{index}.{place.parts}.{number}.{place.field}"


def _part(item: JsonObject, place: _Place, event: JsonObject) -> JsonObject:
    parts: list[JsonObject] = item.get(place.parts) or []
    item[place.parts] = parts
    number: int = event.get(f"{place.parts}_index") or 0
    if number >= len(parts):
        parts.append({"type": place.part_type})
    return parts[min(number, len(parts) - 1)]


def _texts(item: JsonObject) -> Iterator[tuple[_Place, int, JsonObject]]:
    """Each holder of text in `item`, with its number among the parts."""
    for place in _PLACES.values():
        if place.item_type == item.get("type"):
            holders: list[Json] = array(item.get(place.parts)) if place.parts else [item]
            yield from ((place, n, each) for n, each in enumerate(holders) if type(each) is dict)


def _other_deltas(kind: str, event: JsonObject) -> list[Delta]:
    """Shell output, audio, or a kind that is newer than this code. Its item will come whole."""
    indexes = (str(value) for key, value in event.items() if key.endswith("_index"))
    block, delta = ".".join([kind, *indexes]), event.get("delta")
    if type(delta) is dict:
        texts = ((key, text) for key, text in delta.items() if type(text) is str)
        return [Delta(f"{block}.{key}", "other", text, ("delta", key)) for key, text in texts]
    return [Delta(block, "other", delta, ("delta",))] if type(delta) is str else []
