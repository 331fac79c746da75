"""The few words by which a turn is listed, kept so that a list needs no request opened."""

import re
from zlib import crc32

import orjson

from tapd.llm.jsontext import JsonObject, dumps
from tapd.llm.model import Conversation, Reply, Text, plain_text

_PROMPT_LENGTH, _SUMMARY_LENGTH = 160, 80

# Clients put their own text in the user's messages, inside a tag or under a heading of theirs.
_INJECTED = re.compile(
    r"<(?!user_query)[\w-]*[-_][\w-]+[ >]|<INSTRUCTIONS>|# AGENTS\.md |This is the \w+ (CLI|Code)\."
    r"|<<<BEGIN_\w+_CONTEXT>>>"
)
_LEADING_REMINDERS = re.compile(
    r"(\s*<(system-reminder|timestamp|current_datetime)>.*?</\2>)*\s*", re.DOTALL
)
_COMMAND = re.compile(r"<command-name>([^<]*)</command-name>")


def prompt_of(conversation: Conversation) -> str:
    """What the user asked since the last reply."""
    for message in reversed(conversation.messages):
        if message.role == "assistant":
            break
        for block in reversed(message.blocks if message.role == "user" else ()):
            if isinstance(block, Text) and (typed := _typed(block.text)):
                return _shortened(typed, _PROMPT_LENGTH)
    return ""


def _typed(text: str) -> str:
    reminders = _LEADING_REMINDERS.match(text)
    text = text[reminders.end() if reminders else 0 :][:2000]
    if text.startswith("<command-") and (command := _COMMAND.search(text)):
        return command[1]
    return "" if _INJECTED.match(text) else re.sub("</?user_query>", "", text)


def reply_headline(reply: Reply) -> JsonObject:
    calls = reply.tool_calls
    if not calls:
        return {"summary": _shortened(reply.text, _SUMMARY_LENGTH)}
    arguments = plain_text(calls[0]).removeprefix(calls[0].name)
    action = dumps([(call.name, call.input) for call in calls], option=orjson.OPT_SORT_KEYS)
    return {
        "summary": _shortened(arguments.strip() or reply.text, _SUMMARY_LENGTH),
        "tools": " ".join("_".join(call.name[:80].split()) for call in calls[:50]),
        "action": crc32(action),
    }


def _shortened(text: str, length: int) -> str:
    words = " ".join(text[: 10 * length].split())
    return words if len(words) <= length else f"{words[: length - 1]}…"
