"""One flat line for each call, for jq and for warehouses. It has no content unless asked."""

import re
from collections import defaultdict
from collections.abc import Iterator

import orjson

from tapd.formats.encoding import milliseconds
from tapd.formats.exports.job import Export
from tapd.llm.jsontext import JsonObject, dumps
from tapd.llm.model import plain_text
from tapd.store.session import Turn

_ERROR_TYPE = re.compile(r"(?:HTTP \d+: )?(?!error:)([A-Za-z][\w.]{2,60}): ", re.ASCII)


def write(export: Export) -> Iterator[bytes]:
    return export.each(
        lambda turn: dumps(trace_row(turn, content=export.content), orjson.OPT_APPEND_NEWLINE)
    )


def trace_row(turn: Turn, *, content: bool = False) -> JsonObject:
    """Every row has the same names, and each name one type or null."""
    row, about, trace = turn.row, turn.session.about, turn.trace or {}
    upstream = (turn.attempts or [turn])[-1].request
    is_local = bool(trace) and not turn.attempts  # the gateway answered by itself
    fields = {
        "requestId": row.name,
        "timestamp": milliseconds(row.started),
        "model": row.model or None,
        "inputTokens": row.input,
        "outputTokens": row.output,
        "cacheReadTokens": row.cache_read,
        "cacheWriteTokens": row.cache_write,
        "reasoningTokens": row.reasoning,
        "costUsd": row.cost_usd,
        "subscription": bool(row.subscription),
        "latencyMs": row.duration_ms,
        "ttftMs": row.ttft_ms,
        "statusCode": row.status,
        "errorType": error_type(turn),
        "upstreamUrl": None if is_local else upstream.origin + upstream.path.partition("?")[0],
        "cacheHit": bool(row.cache_hit),
        "strategyMatched": trace.get("rules") or [],
        "astFeatures": trace.get("features") or None,
        "retries": trace.get("retries", 0),
        # The reason for a failure may quote the reply.
        "validation": (trace.get("validation") or "").partition(":")[0] or None,
        "stageMs": stage_times(turn) or None,
        "session": row.session,
        "turn": row.number,
        "thread": row.thread,
        "protocol": row.protocol,
        "state": row.state,
        "client": turn.session.row.client or None,
        "project": turn.session.row.project or None,
        "user": about.get("user"),
        "host": about.get("host"),
    }
    return fields | _content(turn) if content else fields


def error_type(turn: Turn) -> str | None:
    """The provider's name for the error, else its status or state. Never its message."""
    row = turn.row
    if row.state in ("complete", "pending"):
        return None
    if row.status is None or row.state == "aborted":
        return "aborted" if row.state == "aborted" else "no_response"
    if turn.message and (named := _ERROR_TYPE.match(row.error or "")):
        return named[1]
    return f"http_{row.status}" if row.status >= 300 else "error"


def stage_times(turn: Turn) -> dict[str, float]:
    """The milliseconds that the gateway spent in each of its stages."""
    times: defaultdict[str, float] = defaultdict(float)
    for stage in (turn.trace or {}).get("stages", ()):
        times[stage["name"]] += stage["ms"]
    return {name: round(ms, 3) for name, ms in times.items()}


def _content(turn: Turn) -> JsonObject:
    last = turn.conversation.messages[-1:] if turn.conversation else ()
    asked = (block for message in last for block in message.blocks)
    return {
        "inputText": "\n".join(map(plain_text, asked)),
        "outputText": "\n".join(map(plain_text, turn.reply_blocks)),
    }
