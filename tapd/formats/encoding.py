"""Values as JSON can carry them: bodies, headers and times."""

from binascii import b2a_base64
from collections.abc import Iterable

import orjson

from tapd.llm.jsontext import JsonObject, loads

_SLICE = 2**20


def is_json(data: bytes) -> bool:
    try:
        loads(data)
    except ValueError:
        return False
    return True


def text_or_base64(data: bytes) -> tuple[str, bool]:
    """`data` as a string, and whether that took base64."""
    try:
        return data.decode(), False
    except UnicodeDecodeError:
        return b2a_base64(data, newline=False).decode(), True


def long_text(text: str) -> str | orjson.Fragment:
    """orjson reserves many times a string's size, and crashes if it cannot have that."""
    if len(text) <= _SLICE:
        return text
    slices = (orjson.dumps(text[at : at + _SLICE])[1:-1] for at in range(0, len(text), _SLICE))
    return orjson.Fragment(b"".join([b'"', *slices, b'"']))


def joined_headers(headers: Iterable[tuple[str, str]]) -> JsonObject:
    joined: JsonObject = {}
    for name, value in headers:
        joined[name] = f"{joined[name]}, {value}" if name in joined else value
    return joined


def milliseconds(time: float) -> int:
    return round(time * 1000)
