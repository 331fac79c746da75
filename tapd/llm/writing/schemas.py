"""JSON schemas, fitted to what each vendor's structured output can enforce."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import orjson

from tapd.llm.jsontext import Json, JsonObject
from tapd.llm.writing.options import OutputFormat

_SCHEMA_MAPS = ("properties", "$defs", "definitions")
_SCHEMA_LISTS = ("anyOf", "allOf", "oneOf")
_ENFORCED = {
    *("type", "required", "enum", "const", "$ref", "title", "description", "default"),
    *("additionalProperties", "items", *_SCHEMA_MAPS, *_SCHEMA_LISTS),
}
_FORMATS = (
    *("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6"),
    "uuid",
)


def for_anthropic(schema: JsonObject) -> JsonObject | None:
    """`schema` with its objects closed, and the bounds that Anthropic refuses put into words.

    None if that would change what it allows: it is recursive, or it has free-form parts.
    """
    if _is_recursive(schema) or not all(map(_can_be_closed, _walk(schema))):
        return None
    closed: JsonObject = _closed(schema)
    return closed


def is_strict(schema: JsonObject) -> bool:
    """Whether OpenAI's strict mode takes `schema`: every object closed, every member required."""
    return schema.get("type") == "object" and all(
        part.get("additionalProperties") is False
        and set(part.get("required", ())) == set(part.get("properties", ()))
        for part in _walk(schema)
        if _is_object(part)
    )


def instruction(output: OutputFormat) -> str:
    """Asks for the format in words, where the provider cannot enforce it."""
    bare = "Write nothing else: no prose and no code fence."
    if output.schema is None:
        return f"Answer with one JSON object. {bare}"
    schema = orjson.dumps(output.schema).decode()
    return f"Answer with JSON that is valid under this JSON Schema. {bare}\n{schema}"


def _walk(schema: Json) -> Iterator[JsonObject]:
    if type(schema) is dict:
        yield schema
        yield from _walk(schema.get("items"))
        for key in _SCHEMA_MAPS:
            for part in schema.get(key, {}).values():
                yield from _walk(part)
        for key in _SCHEMA_LISTS:
            for part in schema.get(key, ()):
                yield from _walk(part)


def _is_object(schema: JsonObject) -> bool:
    kind = schema.get("type")
    return "properties" in schema or kind == "object" or (type(kind) is list and "object" in kind)


def _can_be_closed(schema: JsonObject) -> bool:
    if "allOf" in schema or "patternProperties" in schema:
        return False
    if _is_object(schema):
        named = schema.get("properties", {})
        is_open = schema.get("additionalProperties", not named) is not False
        return not is_open and all(name in named for name in schema.get("required", ()))
    return not schema.keys().isdisjoint(("type", "enum", "const", "$ref", *_SCHEMA_LISTS))


def _is_recursive(schema: JsonObject) -> bool:
    named = {"#": schema} | {
        f"#/{key}/{name}": part
        for key in ("$defs", "definitions")
        for name, part in schema.get(key, {}).items()
    }
    uses = {
        name: {inner["$ref"] for inner in _walk(part) if "$ref" in inner}
        for name, part in named.items()
    }
    try:
        return not named.keys() >= set(TopologicalSorter(uses).static_order())
    except CycleError:
        return True


def _closed(schema: Json) -> Json:
    if type(schema) is not dict:
        return schema
    closed: JsonObject = {}
    in_words: JsonObject = {}
    for key, value in schema.items():
        if key in _SCHEMA_MAPS:
            closed[key] = {name: _closed(part) for name, part in value.items()}
        elif key in _SCHEMA_LISTS:
            closed["anyOf"] = [*map(_closed, value)]
        elif key == "items":
            closed[key] = _closed(value)
        elif key in _ENFORCED or (key == "format" and value in _FORMATS):
            closed[key] = value
        elif not key.startswith("$"):
            in_words[key] = value
    if _is_object(schema):
        closed["additionalProperties"] = False
    if in_words:
        described = f"{closed.get('description', '')} {orjson.dumps(in_words).decode()}"
        closed["description"] = described.lstrip()
    return closed
