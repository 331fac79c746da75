"""Answers that a stand-in makes up, each in the API that it was asked in."""

import re
from contextlib import suppress

import orjson

from tapd.insight.blocks import weight_of
from tapd.llm.dialect import MALFORMED, Dialect, Memo
from tapd.llm.dialects import dialect_named
from tapd.llm.jsontext import JsonObject, object_in
from tapd.llm.model import BYTES_A_TOKEN, Reply
from tapd.llm.writing import write_events, write_reply
from tapd.llm.writing.failures import Failure
from tapd.playback.responder import Answer, Question

_MODEL = "tapd-capture"
_MODELS = re.compile(r"/models(?:/(?P<name>[^/:]+))?/?$")
# By how the path ends: the API whose requests are counted, and the field for the count.
_COUNTS = {
    "/count_tokens": ("anthropic", "input_tokens"),
    "/count-tokens:rawPredict": ("anthropic", "input_tokens"),
    "/count-tokens": ("bedrock_converse", "inputTokens"),
    "/input_tokens": ("openai_responses", "input_tokens"),
    ":countTokens": ("gemini", "totalTokens"),
}


def saying(question: Question, protocol: str, request: JsonObject, reply: Reply) -> Answer:
    if question.on_socket:
        events = write_events(protocol, request, reply)
        return Answer(101, [], [(0, orjson.dumps(event)) for event in events])
    content_type, pieces = write_reply(protocol, question.path, request, reply)
    return Answer(200, [("content-type", content_type)], [(0, piece) for piece in pieces])


def refusing(question: Question, message: str, status: int = 400) -> Answer:
    """An error that no client retries, as long as `message` holds no number like a status."""
    dialect = question.dialect
    protocol = dialect.name if dialect else "anthropic"
    headers = [("x-should-retry", "false")]
    body = Failure(status, message).body_for(protocol)
    if protocol == "gemini":
        body = {"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}
    elif dialect and "/model/" in question.path:  # Bedrock, whatever the model's own API
        body = {"message": message}
        headers.append(("x-amzn-errortype", "ValidationException"))
    elif question.on_socket:
        body = {"type": "error", "status": status} | body
    answer = _document(body)
    return answer._replace(status=status, headers=answer.headers + headers)


def aside(question: Question) -> Answer:
    """For a call that generates nothing: a token count, a list of models, or else a 404."""
    route = question.path.partition("?")[0]
    if question.method == "POST" and (counted := counting(question.path)):
        return _document({counted[1]: _estimate(counted[0], question)})
    if question.method == "GET" and (listing := _MODELS.search(route)):
        return _document(_models(question, listing["name"]))
    return refusing(question, "tapd: this run is offline, and has no answer to this call", 404)


def counting(path: str) -> tuple[Dialect, str] | None:
    """If `path` counts tokens: the dialect of its requests, and the field for the count."""
    route = path.partition("?")[0].replace("%3A", ":")
    for ending, (protocol, field) in _COUNTS.items():
        if route.endswith(ending):
            return dialect_named(protocol), field
    return None


def _estimate(dialect: Dialect, question: Question) -> int:
    with suppress(*MALFORMED):
        asked = dialect.read_request(question.path, object_in(question.body) or {}, Memo())
        if weight := sum(map(weight_of, [*asked.blocks(), *asked.tools])):
            return max(1, round(weight))
    return len(question.body) // BYTES_A_TOKEN


def _models(question: Question, named: str | None) -> JsonObject:
    """One entry serves Anthropic's and OpenAI's clients, which ignore each other's fields."""
    name = named or _MODEL
    headers = {header.lower() for header, _ in question.headers}
    is_google = "x-goog-api-key" in headers or re.search("/v1beta/models|[?&]key=", question.path)
    if is_google:
        model = {"name": f"models/{name}", "supportedGenerationMethods": ["generateContent"]}
        return model if named else {"models": [model]}
    entry = {"id": name, "object": "model", "created": 0, "owned_by": "tapd"}
    entry |= {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    page = {"object": "list", "data": [entry], "has_more": False}
    return entry if named else page | {"first_id": name, "last_id": name}


def _document(value: JsonObject) -> Answer:
    return Answer(200, [("content-type", "application/json")], [(0, orjson.dumps(value))])
