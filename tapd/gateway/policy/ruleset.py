"""A version of the rules: which of them hold for some facts, and what they then do together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from operator import itemgetter

from tapd.gateway.policy import nodes
from tapd.gateway.policy.actions import Prompt
from tapd.gateway.policy.conditions import Condition
from tapd.gateway.policy.facts import KINDS
from tapd.gateway.policy.rules import Rule
from tapd.llm.jsontext import JsonObject

# Facts that take few values. They rule out most rules, in the same way call after call.
_STEADY = ("api", "caller", "model", "language", *(name for name in KINDS if KINDS[name] is bool))
_steady_values = itemgetter(*_STEADY)


@dataclass(slots=True)
class Outcome:
    matched: list[Rule] = field(default_factory=list)  # the heaviest first, as are the prompts
    derived: set[str] = field(default_factory=set)
    prompts: list[tuple[Rule, Prompt]] = field(default_factory=list)
    settings: JsonObject = field(default_factory=dict)
    refusal: str | None = None
    winners: dict[str, Rule] = field(default_factory=dict)  # of each thing that rules contest


class RuleSet:
    def __init__(self, rules: Iterable[Rule] = (), version: str = "") -> None:
        # This order settles every conflict, so that the order in the files settles none.
        self.rules = sorted(rules, key=lambda r: (-r.then.weight, not r.then.refuse, r.name))
        self.version = version
        self.asks_for = {condition.fact for rule in self.rules for condition in rule.conditions}
        self._candidates = lru_cache(maxsize=512)(partial(_find_candidates, self.rules))

    def problems(self) -> Iterator[str]:
        """What is wrong between the rules, each of which is right by itself."""
        derived = {fact for rule in self.rules for fact in rule.then.derives}
        named: dict[str, Rule] = {}
        for rule in sorted(self.rules, key=lambda rule: (str(rule.file), rule.line)):
            if (first := named.setdefault(rule.name, rule)) is not rule:
                where = f"{first.file.name}:{first.line}"
                yield f"{rule.file}:{rule.line}: the name {rule.name!r} is taken, at {where}"
            for fact, below in rule.needs.items():
                if fact not in derived:
                    why = nodes.unknown("fact", fact, [*KINDS, *sorted(derived)])
                elif fact == rule.denies:
                    # With negation, the result would depend on which rule ran first.
                    why = f"{fact} is derived, so a rule can only ask that it is true"
                else:
                    continue
                yield f"{rule.file}:{rule.line + below}: {why}"

    def apply(self, facts: JsonObject) -> Outcome:
        possible = []
        for rule, conditions in self._candidates(_steady_values(facts)):
            try:
                for fact, test, _ in conditions:
                    if not test(facts[fact]):
                        break
                else:
                    possible.append(rule)
            except TimeoutError:  # it may be a rule that refuses, so the call cannot go on
                return Outcome(refusal=f"a pattern of the policy {rule.name} took too long")
        derived = _fixed_point(possible)
        outcome = Outcome([rule for rule in possible if rule.needs.keys() <= derived], derived)
        for rule in outcome.matched:
            _act(rule, outcome)
        return outcome


def _find_candidates(
    rules: list[Rule], values: tuple[object, ...]
) -> list[tuple[Rule, list[Condition]]]:
    """The rules that these steady facts leave possible, with their other conditions."""
    known = dict(zip(_STEADY, values, strict=True))
    return [
        (rule, [each for each in rule.conditions if each.fact not in known])
        for rule in rules
        if all(test(known[fact]) for fact, test, _ in rule.conditions if fact in known)
    ]


def contests(rule: Rule) -> list[str]:
    """The keys in `Outcome.winners` that `rule` competes for."""
    then = rule.then
    group = [f"group {then.group}"] if then.group else []
    return [*group, *then.settings, *(["refuse"] if then.refuse is not None else [])]


def _fixed_point(rules: list[Rule]) -> set[str]:
    """Forward chaining. A rule is looked at again only when a fact that it needs turns up."""
    derived: set[str] = set()
    waiting: dict[str, list[Rule]] = {}
    agenda = [rule for rule in rules if rule.then.derives]
    while agenda:
        rule = agenda.pop()
        if missing := rule.needs.keys() - derived:
            waiting.setdefault(missing.pop(), []).append(rule)
            continue
        for fact in rule.then.derives:
            derived.add(fact)
            agenda += waiting.pop(fact, ())
    return derived


def _act(rule: Rule, outcome: Outcome) -> None:
    then, winners = rule.then, outcome.winners
    if then.group and winners.setdefault(f"group {then.group}", rule) is not rule:
        return
    outcome.prompts += ((rule, prompt) for prompt in then.prompts)
    for name, value in then.settings.items():
        if winners.setdefault(name, rule) is rule:
            outcome.settings[name] = value
    if then.refuse is not None and winners.setdefault("refuse", rule) is rule and then.refuse:
        reason = "" if then.refuse is True else f": {then.refuse}"
        outcome.refusal = f"refused by the policy {rule.name}{reason}"
