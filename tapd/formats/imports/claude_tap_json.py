"""The JSON export, which keeps only messages and replies. Its usage shows which API it was."""

from dataclasses import replace

from tapd.llm.dialects import dialect_named
from tapd.llm.jsontext import JsonObject

_OPENAI, _GOOGLE = "https://api.openai.com", "https://generativelanguage.googleapis.com"
# By a name that only its usage has: the API, its origin and path, and its name for messages.
_APIS = {
    "prompt_tokens": ("openai_chat", _OPENAI, "/v1/chat/completions", "messages"),
    "input_tokens_details": ("openai_responses", _OPENAI, "/v1/responses", "input"),
    "promptTokenCount": ("gemini", _GOOGLE, "/v1beta/models/unknown:generateContent", "contents"),
}
_ANTHROPIC = "anthropic", "https://api.anthropic.com", "/v1/messages", "messages"


def as_record(entry: JsonObject) -> JsonObject:
    """The record that an entry was made from, as far as that can be told."""
    usage = entry["response"].get("usage") or {}
    protocol, origin, path, listed = next((_APIS[key] for key in _APIS if key in usage), _ANTHROPIC)
    request = {name: entry[name] for name in ("model", "system", "tools") if entry.get(name)}
    message = {"type": "message", "role": "assistant", "model": entry.get("model")}
    message |= entry["response"]
    if protocol != "anthropic":
        from tapd.llm.writing import write_message

        counted = dialect_named(protocol).read_reply({"usage": usage, "usageMetadata": usage})
        reply = replace(dialect_named("anthropic").read_reply(message), usage=counted.usage)
        message = write_message(protocol, request, reply) | {"id": "", "responseId": ""}
    return entry | {
        "upstream_base_url": origin,
        "request": {"path": path, "body": request | {listed: entry["messages"]}},
        "response": {"status": 200, "body": message, "error": entry.get("error")},
    }
