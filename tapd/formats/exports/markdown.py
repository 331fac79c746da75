"""A session to read: what each turn added, its reply and its tokens.

All recorded text stands in code spans and fences, so that no renderer takes it for markup.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

import orjson

from tapd import units
from tapd.formats.exports.job import Export
from tapd.insight.records import timestamp
from tapd.llm.jsontext import dumps
from tapd.llm.model import Block, Media, Opaque, Text, Thinking, ToolCall, ToolResult
from tapd.store.rows import SessionRow, Totals, TurnRow
from tapd.store.session import Turn

_TICKS = re.compile("``*")


def write(export: Export) -> Iterator[bytes]:
    for session in export.sessions:
        yield _paragraphs(_summary(session.row))
        yield from export.each(lambda turn: _paragraphs(_turn(turn)), session)


def _paragraphs(texts: Iterable[str]) -> bytes:
    return "\n\n".join([*texts, ""]).encode()


def _summary(row: SessionRow) -> list[str]:
    totals = row.totals
    facts = {
        "Started": timestamp(row.started),
        "Client": _code(row.client),
        "Project": _code(row.project),
        "Models": ", ".join(map(_code, row.models)),
        "Turns": f"{totals.turns:,}",
        "Tokens": _tokens(totals),
        "Cost": _cost(totals)
        + f", and {units.counted(totals.unpriced, 'turn')} of unknown price"
        * bool(totals.priced and totals.unpriced),
    }
    listed = "\n".join(f"- **{name}**: {fact}" for name, fact in facts.items() if fact)
    return [f"# Session {row.id}", "## Summary", listed]


def _turn(turn: Turn) -> Iterator[str]:
    row = turn.row
    yield f"## Turn {row.number}"
    facts = [timestamp(row.started), _code(row.model), row.thread, units.duration(row.duration_ms)]
    yield " · ".join(filter(None, facts))
    history = turn.conversation.messages if turn.conversation else ()
    added = list(takewhile(lambda message: message.role != "assistant", reversed(history)))
    for message in reversed(added):
        yield f"### {message.role.capitalize()}"
        yield from _blocks(message.blocks)
    if turn.reply_blocks:
        yield "### Reply"
        yield from _blocks(turn.reply_blocks)
    if row.state != "complete":
        yield f"**{row.state.capitalize()}** {_code(turn.error or '')}".rstrip()
    if row.input is not None:
        yield f"**Tokens**: {_tokens(row)} · **Cost**: {_cost(row)}"


def _blocks(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Text(text) if text:
                yield _fenced(text)
            case Thinking(text) if text:
                yield from ("**Thinking**", _fenced(text))
            case ToolCall(name=name, input=arguments):
                yield from (f"**Tool call** {_code(name)}", _value(arguments))
            case ToolResult(blocks=inner, is_error=is_error):
                yield "**Tool error**" if is_error else "**Tool result**"
                yield from _blocks(inner)
            case Media(media_type, data, url):
                where = _code(url) or units.size(len(data) * 3 // 4)
                yield f"**Attachment** {_code(media_type)} {where}"
            case Opaque(kind, value):
                yield from (_code(kind), _value(value))


def _tokens(of: Totals | TurnRow) -> str:
    counts = {"input": of.input, "cache read": of.cache_read, "cache write": of.cache_write}
    counts["output"] = of.output
    return ", ".join(f"{count or 0:,} {name}" for name, count in counts.items())


def _cost(of: Totals | TurnRow) -> str:
    if of.cost_usd is None:
        return "unknown"
    return units.dollars(of.cost_usd) + " (API equivalent)" * bool(of.subscription)


def _value(value: object) -> str:
    if isinstance(value, str):
        return _fenced(value)
    return _fenced(dumps(value, orjson.OPT_INDENT_2).decode(), "json")


def _fenced(text: str, language: str = "text") -> str:
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _code(text: str) -> str:
    words, ticks = " ".join(text.split()), _ticks(text, 1)
    space = " " * (len(ticks) > 1)
    return words and f"{ticks}{space}{words}{space}{ticks}"


def _ticks(text: str, least: int) -> str:
    runs = _TICKS.findall(text) if "`" * least in text else ()
    return "`" * max([least, *(len(run) + 1 for run in runs)])
