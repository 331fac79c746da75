"""Text that policies add: what is due in this call, and the request with all of it in place."""

from itertools import groupby
from typing import NamedTuple

from tapd.gateway.policy.actions import Prompt
from tapd.gateway.policy.anchors import Anchors
from tapd.gateway.policy.facts import Subject
from tapd.gateway.policy.rules import Rule
from tapd.gateway.policy.turns import SYSTEM_ROLES, History, is_text
from tapd.llm.dialects.reading import array, string
from tapd.llm.jsontext import Json, JsonObject

SYSTEM = -1  # in place of a turn's number


class Injection(NamedTuple):
    turn: int
    part: int | None  # as in Anchor
    offset: int
    inserted: str
    rule: str
    text: str  # as the rule gives it


def due(
    history: History,
    subject: Subject,
    prompts: list[tuple[Rule, Prompt]],
    earlier: tuple[Injection, ...],
) -> list[Injection]:
    """Text goes only into the user's last turn, since the provider has cached those before it."""
    turns, last = history.turns, history.last_users
    in_system = {each.rule for each in earlier if each.turn == SYSTEM}
    given = {each.text: len(turns) if each.turn == SYSTEM else each.turn for each in earlier}
    anchors, places, new = None, {}, []
    for rule, (text, at) in prompts:
        # Once is enough for one prompt and the tool calls that follow, or for one piece of code.
        is_about_words = any(each.fact in ("prompt", "has_todo") for each in rule.conditions)
        since = subject.prompt_turn if is_about_words else subject.code_turn
        if text in given and (given[text] >= since or at == "system"):
            continue
        given[text] = len(turns)
        # A system prompt that a rule has already added to stays, even if the rule was reworded.
        if last < 0 or (at == "system" and rule.name not in in_system):
            new.append(Injection(SYSTEM, None, 0, text, rule.name, text))
            continue
        if at not in places:
            anchors = anchors or Anchors(turns[last])
            places[at] = anchors.find(at)
        anchor = places[at]
        new.append(Injection(last, anchor.part, anchor.offset, anchor.dress(text), rule.name, text))
    return new


def injected(request: JsonObject, history: History, all_: tuple[Injection, ...]) -> JsonObject:
    """A copy of `request` that shares with it all that does not change."""
    items, protocol = list(history.items), history.protocol
    # From the end, so that a new item moves none of those still to be changed.
    for number, group in groupby(sorted(all_, key=lambda each: -each.turn), lambda each: each.turn):
        own = list(group)
        added = "\n\n".join(each.inserted for each in own if each.part is None)
        if number == SYSTEM:
            request = _with_system(protocol, request, items, added)
            continue
        turn = history.turns[number]
        item = items[turn.at]
        if inside := [each for each in own if each.part is not None]:
            item = item | {"content": _with_insertions(item["content"], inside)}
        if (
            added and turn.results and protocol != "anthropic"
        ):  # a tool's result, which is an item by itself
            items.insert(_end_of_results(history, number), {"role": "user", "content": added})
        elif added:
            item = item | {"content": [*array(item.get("content")), _part(protocol, added)]}
        items[turn.at] = item
    is_plain = type(request.get(history.field)) is str and len(items) == 1
    return request | {history.field: items[0]["content"] if is_plain else items}


def _end_of_results(history: History, number: int) -> int:
    """Nothing may come between the results of parallel calls."""
    turns = history.turns
    while number + 1 < len(turns) and turns[number + 1].results:
        number += 1
    return turns[number].at + 1


def _with_insertions(content: Json, injections: list[Injection]) -> Json:
    def inserted(text: str, part: int) -> str:
        for each in sorted(injections, key=lambda each: each.offset)[::-1]:
            if each.part == part:
                text = text[: each.offset] + each.inserted + text[each.offset :]
        return text

    if type(content) is str:
        return inserted(content, 0)
    parts = list(array(content))
    for number, at in enumerate([at for at, part in enumerate(parts) if is_text(part)]):
        parts[at] = parts[at] | {"text": inserted(string(parts[at].get("text")), number)}
    return parts


def _with_system(protocol: str, request: JsonObject, items: list[Json], text: str) -> JsonObject:
    """At its end, so that the client's own cache marks still hold. Chat's is among `items`."""
    if protocol != "openai_chat":
        name = "system" if protocol == "anthropic" else "instructions"
        return request | {name: _extended(protocol, request.get(name), text)}
    roles = (item.get("role") for item in items)
    count = next((at for at, role in enumerate(roles) if role not in SYSTEM_ROLES), len(items))
    if count:
        last = items[count - 1]
        items[count - 1] = last | {"content": _extended(protocol, last.get("content"), text)}
    else:
        items.insert(0, {"role": "system", "content": text})
    return request


def _extended(protocol: str, content: Json, text: str) -> Json:
    if not content:
        return text
    return f"{content}\n\n{text}" if type(content) is str else [*content, _part(protocol, text)]


def _part(protocol: str, text: str) -> JsonObject:
    return {"type": "input_text" if protocol == "openai_responses" else "text", "text": text}
