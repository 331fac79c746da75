"""How clients mark a call's session, its sub-agent, a side call and a compaction.

A field is a header's name or, with `$` first, a path into the body; a path may lead on into a
string that holds JSON. Bodies come first, since a WebSocket sends its headers only once.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from tapd.llm.jsontext import Json, JsonObject, loads

Kind: TypeAlias = Literal["main", "subagent", "side", "compaction"]

ANY = "*"
_LONGEST_ID = 256
_LONGEST_JSON = 16 * 1024


class Marks(NamedTuple):
    session: str | None = None
    agent: str | None = None  # whose history this is: a sub-agent's id, or else the session's
    starter: str | None = None  # the `agent` that started this one
    kind: Kind | None = None


class Scheme(NamedTuple):
    """Of several fields, the first that is there counts; of `kinds`, the first that fits."""

    session: tuple[str, ...]
    agent: tuple[str, ...] = ()
    starter: tuple[str, ...] = ()
    kinds: tuple[tuple[str, str, Kind], ...] = ()  # a field, its value, and what that means


_CLAUDE_CLASS = "x-claude-code-request-class"
_CODEX_KIND = "$.client_metadata.x-codex-turn-metadata.request_kind"

# The first scheme whose session is there is taken. Other clients borrow these names.
SCHEMES = {
    "claude": Scheme(
        session=("x-claude-code-session-id", "$.metadata.user_id.session_id"),
        agent=("x-claude-code-agent-id",),
        starter=("x-claude-code-parent-agent-id",),
        kinds=(
            (_CLAUDE_CLASS, "compaction", "compaction"),
            (_CLAUDE_CLASS, "auxiliary", "side"),
            (_CLAUDE_CLASS, "main", "main"),
            (_CLAUDE_CLASS, "subagent", "subagent"),
            (_CLAUDE_CLASS, "workflow", "subagent"),
            ("x-claude-code-agent-id", ANY, "subagent"),
        ),
    ),
    "opencode": Scheme(
        session=("x-parent-session-id", "x-opencode-session-id", "x-session-id"),
        agent=("x-opencode-session-id", "x-session-id"),
        kinds=(("x-parent-session-id", ANY, "subagent"),),
    ),
    "codex": Scheme(
        session=("$.client_metadata.session_id", "session-id"),
        agent=("$.client_metadata.thread_id", "thread-id"),
        starter=("$.client_metadata.x-codex-parent-thread-id", "x-codex-parent-thread-id"),
        kinds=(
            (_CODEX_KIND, "compaction", "compaction"),
            ("x-openai-subagent", "compact", "compaction"),
            ("x-openai-subagent", "memory_consolidation", "side"),
            ("$.client_metadata.x-openai-subagent", ANY, "subagent"),
            ("x-openai-subagent", ANY, "subagent"),
            (_CODEX_KIND, "turn", "main"),
        ),
    ),
    "pi": Scheme(session=("session_id",)),
    "qwen": Scheme(session=("$.metadata.sessionId",)),
    "gemini": Scheme(session=("$.request.session_id",)),  # through Code Assist
}

# Where no id tells, the client's own wording does: in the system prompt or the last message.
WORDINGS: dict[str, Kind] = {
    "Your task is to create a detailed summary of th": "compaction",  # claude
    "CONTEXT CHECKPOINT COMPACTION": "compaction",  # codex
    "distilling chat history into a structured XML": "compaction",  # gemini
    "anchored summary from the conversation history": "compaction",  # opencode
    "You are a context summarization assistant": "compaction",  # pi
    "component that summarizes a conversation when": "compaction",  # qwen
    "[SUGGESTION MODE:": "side",  # claude, qwen
    "You are a title generator": "side",  # opencode
    "You are a specialized Task Routing AI": "side",  # gemini
}
COMPACTION_BLOCK = "compaction_trigger"


def read_marks(headers: Mapping[str, str], request: JsonObject | None) -> Marks:
    """`headers` have lower-case names."""

    def first(*fields: str) -> str | None:
        return next(filter(None, (_field(field, headers, request) for field in fields)), None)

    for scheme in SCHEMES.values():
        if session := first(*scheme.session):
            agent = first(*scheme.agent) or session
            kinds = (
                kind
                for field, wanted, kind in scheme.kinds
                if (value := first(field)) and wanted in (value, ANY)
            )
            return Marks(session, agent, first(*scheme.starter) or session, next(kinds, None))
    return Marks()


def _field(field: str, headers: Mapping[str, str], request: Json) -> str | None:
    value = _follow(request, field.split(".")[1:]) if field[0] == "$" else headers.get(field)
    return value[:_LONGEST_ID] if type(value) is str else None


def _follow(value: Json, path: list[str]) -> Json:
    for key in path:
        if type(value) is str and len(value) <= _LONGEST_JSON:
            value = _embedded(value)
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


@lru_cache(maxsize=8)
def _embedded(text: str) -> Json:
    with suppress(ValueError):
        return loads(text.encode())
    return None
