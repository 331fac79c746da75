"""Checks a reply against the output format that its request asked for."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

import orjson

from tapd.llm.jsontext import JsonObject, loads
from tapd.llm.writing.failures import Failure, bad_field
from tapd.llm.writing.options import read_output_format

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_MAX_REASON = 300


def checker(protocol: str, request: JsonObject) -> Callable[[str], str | None] | None:
    """What tells why a text is not in the format that `request` asks for, if it asks for one.

    A schema that is not valid raises a 400.
    """
    try:
        output = read_output_format(protocol, request)
    except Failure:  # a vendor's own format, which a relay passes on and a translation refuses
        return None
    if output is None or request.get("background"):
        return None
    validator = None if output.schema is None else _validator(orjson.dumps(output.schema))

    def check(text: str) -> str | None:
        try:
            value = loads(text.encode())
        except ValueError as error:
            return f"it is not JSON: {error}"
        if validator is None:
            return None if type(value) is dict else "it is not a JSON object"
        return _first_error(validator, value)

    return check


def invalid_reply(reason: str) -> Failure:
    kind = "invalid_json_response"
    message = f"the reply does not fit the format that was asked for: {reason}"
    return Failure(502, message, kind, type=kind, headers=[("x-should-retry", "false")])


@lru_cache(maxsize=64)
def _validator(schema_text: bytes) -> "Validator":
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    schema = orjson.loads(schema_text)
    kind = validators.validator_for(schema, Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        why = f"the schema is not valid: {error.message[:_MAX_REASON]}"
        raise bad_field("response_format", why) from error
    return kind(schema, registry=Registry())  # an empty registry fetches no `$ref`


def _first_error(validator: "Validator", value: object) -> str | None:
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(validator.iter_errors(value))  # type: ignore[arg-type]
    except Unresolvable as unresolvable:
        return f"the schema refers to {unresolvable.ref}, which is not in it"
    except RecursionError:
        return "it, or the schema, is nested too deeply to check"
    return f"at {error.json_path}, {error.message[:_MAX_REASON]}" if error else None
