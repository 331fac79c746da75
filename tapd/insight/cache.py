"""Prompt-cache misses: which turns had one, why, and what it cost."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple, TypeAlias, TypedDict

from tapd.insight.blocks import Pointer, calls_in, label_of, placed, text_of
from tapd.insight.changes import Difference, Side, differences, without_billing
from tapd.insight.turns import steps
from tapd.llm.jsontext import dumps
from tapd.llm.model import BILLING_LINE, Conversation, Usage
from tapd.llm.prices import PriceBook
from tapd.store.exchange import Exchange
from tapd.store.rows import TurnRow
from tapd.store.segment import Damaged
from tapd.store.session import Session, Turn
from tapd.units import duration

Cause: TypeAlias = Literal[
    "model", "tools", "system", "parameters", "messages", "marks", "ttl", "unknown"
]

# The parameters that vendors name as part of what is cached, or of where it is kept.
_CACHED_PARAMETERS = re.compile(
    r"""parameters\.(?:
        tool_choice | function_call | parallel_tool_calls | tool_?config | mcp_servers
      | thinking | reasoning(?:_effort)? | additionalModelRequestFields\.(?:thinking|reasoning).*
      | output_?config | output_format | response_format | text | verbosity | speed
      | prompt_cache_key | cached_?content | web_search_options
      | generation_?config\.(?:thinking_?config|response_?(?:json_?)?schema)
    )(?:\.|$)""",
    re.VERBOSE | re.IGNORECASE,
)
_MARKED_PROTOCOLS = ("anthropic", "bedrock_converse")  # the others cache without being asked
_LEAST_CACHED, _CACHE_STEP = 1024, 128  # tokens, where caching is automatic
_LOOK_BACK = 20  # blocks that a provider searches before each mark
_SECONDS = {"s": 1, "m": 60, "h": 3600}


class Miss(TypedDict):
    turn: int
    cause: Cause
    path: str | None  # the first place that changed, as `diff` names it
    tokens: int  # that were cached, and were paid for again
    cost_usd: float | None  # beyond what reading them would have cost
    detail: str
    thread: str
    against: int  # the turn that had cached them
    at: Pointer | None  # in this turn's conversation


class _Reason(NamedTuple):
    cause: Cause
    detail: str
    path: str | None = None
    at: Pointer | None = None


def cache_misses(
    session: Session, prices: PriceBook, on_progress: Callable[[int, int], None] = lambda *_: None
) -> list[Miss]:
    """Each turn that read less than its thread had cached. Only those turns are opened."""
    rows = session.rows()
    caching = {row.model for row in rows if row.cache_read}
    reporting = {row.model for row in rows if row.cache_write}
    misses: list[Miss] = []
    for done, (before, row) in enumerate(steps(rows)):
        on_progress(done, len(rows))
        if before is None:
            continue
        reported = _lost(row, (before.cache_read or 0) + (before.cache_write or 0))
        # A provider that does not report its writes has cached the whole prompt, as a rule.
        is_silent = before.model in caching - reporting and before.protocol not in _MARKED_PROTOCOLS
        presumed = _lost(row, _cached_unasked(before)) if is_silent else 0
        if not (reported or presumed):
            continue
        turn = Turn(session, row)
        reason = _Reason("unknown", "one of the two requests cannot be read")
        with suppress(Damaged):
            reason = _explain(Turn(session, before), turn) or reason
        if tokens := reported if reason.cause == "unknown" else max(reported, presumed):
            misses.append(_miss(turn, before, reason, tokens, prices))
    return misses


def _cached_unasked(row: TurnRow) -> int:
    prompt = row.prompt_tokens or 0
    return prompt - prompt % _CACHE_STEP if prompt >= _LEAST_CACHED else 0


def _lost(row: TurnRow, cached: int) -> int:
    return max(0, min(cached, row.prompt_tokens or 0) - (row.cache_read or 0))


def _miss(turn: Turn, before: TurnRow, reason: _Reason, tokens: int, prices: PriceBook) -> Miss:
    cost = None
    with suppress(Damaged):
        cost = _price(turn, tokens, prices)
    return {
        "turn": turn.row.number,
        "cause": reason.cause,
        "path": reason.path,
        "tokens": tokens,
        "cost_usd": cost,
        "detail": reason.detail,
        "thread": turn.row.thread,
        "against": before.number,
        "at": reason.at,
    }


def _price(turn: Turn, tokens: int, prices: PriceBook) -> float | None:
    """The bill as it was, less the bill with `tokens` read from the cache."""
    sent = _as_sent(turn)
    if not (sent.reply and sent.reply.bill):
        return None
    charge = max(sent.reply.bill, key=lambda each: each.usage.prompt)
    paid = charge.usage
    written = min(tokens, paid.cache_write)  # the prefix is written first, and its 1h part before
    plain = min(tokens - written, paid.input)
    avoided = paid._replace(
        input=paid.input - plain,
        cache_read=paid.cache_read + written + plain,
        cache_write=paid.cache_write - written,
        cache_write_1h=max(0, paid.cache_write_1h - written),
    )

    def cost(usage: Usage) -> float | None:
        model = sent.conversation.model if sent.conversation else turn.row.model
        bill = [charge._replace(usage=usage)]
        return prices.cost(model, sent.request.origin, bill, turn.row.started)

    actual, ideal = cost(paid), cost(avoided)
    return None if actual is None or ideal is None else round(actual - ideal, 9)


def _as_sent(turn: Turn) -> Exchange:
    return turn.attempts[-1] if turn.attempts else turn


def _explain(before: Turn, turn: Turn) -> _Reason | None:
    earlier, sent = _as_sent(before), _as_sent(turn)
    old, new = earlier.conversation, sent.conversation
    if old is None or new is None:
        return None
    idle, lifetime = turn.row.started - before.row.started, _lifetime(old, before.row)
    expiry = f"{duration(idle * 1000)} after turn {before.row.number}"
    expiry += f", and the cache lasts {duration(lifetime * 1000)}"
    strips_billing = sent.dialect is not None and sent.dialect.name == "anthropic"
    if reason := next(_changes(old, new, strips_billing), None):
        compacted = before.row.kind == "compaction" and reason.cause == "messages"
        detail = "the history was compacted" if compacted else reason.detail
        return reason._replace(
            detail=f"{detail}; it also came {expiry}" if idle > lifetime else detail
        )
    if idle > lifetime:
        return _Reason("ttl", f"it came {expiry}")
    return _marks_fault(old, new) or _Reason("unknown", _hint(earlier, sent))


def _changes(old: Conversation, new: Conversation, strips_billing: bool) -> Iterator[_Reason]:
    if old.model == new.model:
        yield from _reordered_keys(old, new)
    for difference in differences(old, new):
        section, path, was, now, *_ = difference
        if section == "parameters" and not _CACHED_PARAMETERS.match(path):
            continue
        if strips_billing and all(map(_is_billing, filter(None, (was, now)))):
            continue
        if section == "tools" and all(map(_is_deferred, filter(None, (was, now)))):
            continue
        if section == "messages" and _is_beyond_the_cache(old, difference):
            return
        at = now.at if now and section not in ("model", "parameters") else None
        yield _Reason(section, _describe(difference, old, new), path, at)


def _reordered_keys(old: Conversation, new: Conversation) -> Iterator[_Reason]:
    """Digests ignore the order of keys, and a cache does not."""
    for index, (was, now) in enumerate(zip(old.tools, new.tools, strict=False)):
        if was.digest != now.digest:
            return
        if was is not now and dumps(was.schema) != dumps(now.schema):
            detail = f"the schema of tool {now.name} has its keys in another order"
            yield _Reason(
                "tools", detail, f"tools.{now.name}", Pointer(section="tools", index=index)
            )


def _is_billing(side: Side) -> bool:
    is_first = side.at == {"section": "system", "index": 0}
    return is_first and not without_billing(text_of(side.content))


def _is_deferred(side: Side) -> bool:
    return bool(getattr(side.content, "definition", {}).get("defer_loading"))


def _is_beyond_the_cache(old: Conversation, difference: Difference) -> bool:
    """Whether it comes after the last mark or, with no marks, after the earlier request's end."""
    spots = [(at, each.cache_mark) for at, _, each in placed(old)]
    marks = [] if old.parameters.get("cache_control") else [at for at, mark in spots if mark]
    end = marks[-1] if marks else spots[-1][0] if spots else None
    side = difference.old or difference.new
    if not (end and side and end["section"] == "messages"):
        return True
    return (side.at["index"], side.at["block"]) > (end["index"], end["block"])


def _describe(difference: Difference, old: Conversation, new: Conversation) -> str:
    section, path, was, now, moved, _ = difference
    verb = "moved" if moved else "edited" if was and now else "added" if now else "removed"
    side = now or was
    assert side
    if section in ("model", "parameters"):
        before, after = (text_of(each.content)[:60] if each else "unset" for each in (was, now))
        return f"{path.removeprefix('parameters.')} went from {before} to {after}"
    if section == "system":
        return f"block {side.at['index']} of the system prompt was {verb}"
    label = label_of(side.content, calls_in([*old.blocks(), *new.blocks()]))
    if section == "tools":
        return f"tool {label} was {verb}"
    return f"{path} ({side.role}, {label}) was {verb}"


def _lifetime(conversation: Conversation, row: TurnRow) -> float:
    """Seconds for which the end of the prefix is kept."""
    match conversation.parameters:
        case {"cachedContent": str()} | {"cached_content": str()}:
            return 2.0**40  # its own lifetime is not in the request
        case {"prompt_cache_options": {"ttl": str(stated)}} | {
            "cache_control": {"ttl": str(stated)}
        }:
            pass
        case {"prompt_cache_retention": str(stated)}:
            pass
        case _:
            marks = [each.cache_mark for _, _, each in placed(conversation) if each.cache_mark]
            # OpenAI's models that bill for writes keep them longer.
            is_billed = row.cache_write and row.protocol == "openai_responses"
            stated = marks[-1] if marks else "30m" if is_billed else ""
    found = re.fullmatch(r"([0-9]{1,6})([smh])", stated)
    return int(found[1]) * _SECONDS[found[2]] if found else 300


def _marks_fault(old: Conversation, new: Conversation) -> _Reason | None:
    before, after = (
        [index for index, (_, _, each) in enumerate(placed(side)) if each.cache_mark]
        for side in (old, new)
    )
    if new.parameters.get("cache_control") or not (before or old.parameters.get("cache_control")):
        return None
    if not after:
        return _Reason("marks", "the request sets no cache marks")
    if before and not any(0 <= mark - before[-1] <= _LOOK_BACK for mark in after):
        return _Reason("marks", f"no cache mark lies within {_LOOK_BACK} blocks after the last one")
    return None


def _hint(earlier: Exchange, sent: Exchange) -> str:
    def keys(exchange: Exchange) -> list[str]:
        names = ("x-api-key", "api-key", "x-goog-api-key", "authorization")
        return [value for name, value in exchange.request.headers if name.lower() in names]

    same = "the prefix is the same and had not expired"
    if earlier.request.origin != sent.request.origin:
        return f"{same}, but it went to another host"
    if keys(earlier) != keys(sent):
        return f"{same}, but it went with another credential"
    system = sent.conversation.system if sent.conversation else ()
    if (
        system
        and BILLING_LINE in text_of(system[0])
        and ".anthropic.com" not in sent.request.origin
    ):
        return f"{same}, apart from the billing line, which only Anthropic is known to ignore"
    return f"{same}; the provider may have dropped it"
