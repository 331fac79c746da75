"""The conversations that Responses clients go on with by `previous_response_id`."""

from typing import NamedTuple

import orjson
from cachetools import LRUCache

from tapd.llm.dialects import dialect_named
from tapd.llm.jsontext import JsonObject

MAX_KEPT = 128 * 2**20  # bytes of JSON, counting each response with all that led to it


class _Turn(NamedTuple):
    request: JsonObject
    response: JsonObject
    size: int


class History:
    def __init__(self) -> None:
        self._dialect = dialect_named("openai_responses")
        self._turns: LRUCache[tuple[str, str], _Turn] = LRUCache(
            MAX_KEPT, getsizeof=lambda turn: turn.size
        )

    def completed(self, caller: str, request: JsonObject) -> JsonObject:
        """`request` with all that came before it; the same object if nothing did, or is known."""
        earlier = self._turns.get((caller, self._dialect.continues(request) or ""))
        if earlier is None:
            return request
        return self._dialect.rebuild(earlier.request, earlier.response, request)

    def keep(self, caller: str, request: JsonObject, response: JsonObject) -> None:
        if self._dialect.continues(request) or not response.get("id"):
            return  # the upstream has the earlier part
        asked, answered = {"input": request.get("input")}, {"output": response.get("output")}
        size = len(orjson.dumps([asked, answered])) + 1024
        if size <= MAX_KEPT:
            self._turns[caller, str(response["id"])] = _Turn(asked, answered, size)
