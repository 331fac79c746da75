"""Which API a request speaks, told from its path. A dialect is imported when it is first needed."""

import re
from functools import cache
from importlib import import_module

from tapd.llm.dialect import Dialect

# How the path of a generation ends; vendors differ in how it starts. The first match wins.
_PATHS = {
    "anthropic": r"""
        /messages
      | /model/(?![^/]*\b(?:amazon|meta|mistral|cohere|ai21|stability|deepseek|openai|qwen)\.)
        .+/invoke(?:-with-response-stream)?
      | /publishers/anthropic/models/[^/]+:(?:streamRaw|raw)Predict
    """,
    "openai_chat": r"""
        /chat/completions | /agent_chat_generation
      | /publishers/mistralai/models/[^/]+:(?:streamRaw|raw)Predict
      | /model/[^/]*\b(?:openai|qwen)\.[^/]+/invoke(?:-with-response-stream)?
    """,
    "openai_completions": r"/completions",
    "openai_responses": r"/responses(?:/compact)?",
    "gemini": r":(?:streamGenerate|generate)Content",
    "bedrock_converse": r"/model/.+/converse(?:-stream)?",
}
NAMES = tuple(_PATHS)

_MAX_PATH = 4096

# Calls that are known to be no turn, by a segment of their path or by their Google method.
_ASIDES = r"""
    /(?: count[-_]tokens | input_tokens | tokenize | estimate-token-count | api/show
       | oauth2? | auth | login | logout | token | deviceauth | device_authorization | userinfo
       | event_logging | telemetry | metrics | traces | logs? | analytics(?:-events)? | otlp
       | rgstr | feedback | report | tracking | heartbeat | usages? | storage
       | api/(?: eval | hello | claude_c\w+ | directory | organizations? | web )
       | backend-api/(?: wham | plugins | accounts | connectors ) | copilot_internal
       | threads/[^/]+/messages | responses/[^/]+/cancel
    )(?:[/:]|$)
  | /models$ | :(?:count|compute)Tokens$
  | /v1internal[:/]\w+
"""
_NO_GENERATION = r"/count-tokens:\w+$|/threads/[^/]+/messages$"


def dialect_for(path: str) -> Dialect | None:
    """The dialect of the generation that `path`, with or without its query, asks for."""
    route = _route(path)
    if not re.search(_NO_GENERATION, route):
        for name, ending in _PATHS.items():
            if re.search(f"(?:{ending})$", route, re.VERBOSE):
                return dialect_named(name)
    return None


@cache
def dialect_named(name: str) -> Dialect:
    """Raises KeyError for a name that is not in `NAMES`."""
    if name not in _PATHS:
        raise KeyError(name)
    dialect: Dialect = import_module(f"{__name__}.{name}").DIALECT
    return dialect


def is_aside(method: str, path: str) -> bool:
    """Whether a call is known to be no turn: token counting, telemetry, sign-in and the like.

    A WebSocket's opening GET is one too; the turns are in its messages.
    """
    if method != "POST":
        return True
    route = _route(path)
    return dialect_for(route) is None and re.search(_ASIDES, route, re.VERBOSE) is not None


def _route(path: str) -> str:
    route = path.partition("?")[0][-_MAX_PATH:].rstrip("/")
    return route.replace("%3A", ":").replace("%3a", ":")
