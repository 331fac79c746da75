"""JSON as agents really write it.

JavaScript clients cut strings between the halves of a surrogate pair. orjson refuses those, and
so would every terminal and database after it, so they are read as U+FFFD.
"""

import re
from typing import Any, TypeAlias

import orjson

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

# Escaped backslashes and whole pairs are matched too, so that the scan never starts inside one.
_LONE_SURROGATE = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


def loads(text: bytes) -> Json:
    """Parse `text`. Raises ValueError if it is not JSON."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return orjson.loads(_LONE_SURROGATE.sub(lambda match: match[1] or rb"\ufffd", text))


def dumps(value: Json, option: int = 0) -> bytes:
    """Also for what is nested deeper than orjson writes in one go, since it reads that."""
    try:
        return orjson.dumps(value, option=option)
    except orjson.JSONEncodeError:
        if type(value) not in (dict, list):
            raise
    shallow = value.copy()
    for key in value if type(value) is dict else range(len(value)):
        shallow[key] = orjson.Fragment(dumps(value[key]))
    return orjson.dumps(shallow, option=option)
