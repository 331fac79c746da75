"""Rules, as one file gives them."""

from dataclasses import dataclass
from pathlib import Path

from yaml import MappingNode, Node

from tapd.gateway.policy import nodes
from tapd.gateway.policy.actions import Actions, read_actions
from tapd.gateway.policy.conditions import Condition, read_condition
from tapd.gateway.policy.facts import KINDS, PROSE
from tapd.gateway.policy.nodes import Mistake

_FIELDS = ("name", "description", "when", "then")


@dataclass(slots=True, eq=False)
class Rule:
    name: str
    file: Path
    line: int
    conditions: list[Condition]
    needs: dict[str, Node]  # facts that other rules derive
    then: Actions


def read_rules(source: bytes, file: Path) -> list[Rule]:
    """Raises Mistake."""
    return [_rule(item, file) for each in nodes.documents(source) for item in nodes.items(each)]


def _rule(node: Node, file: Path) -> Rule:
    if type(node) is not MappingNode:
        raise Mistake(node, "expected a rule, with `name`, `when` and `then`")
    fields = nodes.members(node, "field", _FIELDS)
    for required in ("name", "when", "then"):
        if required not in fields:
            hint = "; write `when: []` for every call" * (required == "when")
            raise Mistake(node, f"the rule has no `{required}`{hint}")
    if nodes.is_empty(fields["when"]):
        raise Mistake(fields["when"], "`when` is empty; write `when: []` for every call")
    conditions, needs = [], {}
    for key, wanted in nodes.pairs(fields["when"]):
        fact = nodes.text(key)
        if fact in KINDS:
            conditions.append(read_condition(fact, wanted))
        else:
            needs[fact] = wanted
    conditions.sort(key=lambda condition: condition.fact in PROSE)  # the slow ones last
    name = nodes.text(fields["name"]).strip()
    return Rule(name, file, nodes.line_of(node), conditions, needs, read_actions(fields["then"]))
