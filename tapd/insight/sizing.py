"""Cuts an answer down to what a model's context can spare."""

from tapd.llm.jsontext import Json, dumps

_DEEPEST = 20


def sized(value: Json, budget: int) -> str:
    """`value` as JSON of at most `budget` bytes, if it can be. Each cut says what it left out."""
    text, items = budget, 512
    data = dumps(value)
    while len(data) > budget and items > 1:
        data = dumps(_cut(value, text, items))
        text, items = max(80, text * 2 // 3), items * (7 if text > 400 else 5) // 8
    return data.decode()


def _cut(value: Json, text: int, items: int, depth: int = 0) -> Json:
    match value:
        case list() | dict() if depth > _DEEPEST:
            return "[more, nested deeper]"
        case str() if len(value) > text:
            return f"{value[:text]}… [{len(value) - text:,} more characters]"
        case list():
            kept = [_cut(item, text, items, depth + 1) for item in value[:items]]
            return kept + [f"[{len(value) - items:,} more items]"] * (len(value) > items)
        case dict():
            # The answers' own objects are small. A larger one was recorded.
            most = max(items, 40)
            members = {
                key[:200]: _cut(value[key], text, items, depth + 1) for key in list(value)[:most]
            }
            return members | ({"…": f"{len(value) - most:,} more"} if len(value) > most else {})
    return value
