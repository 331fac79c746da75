"""Finds definitions, imports, hooks and JSX by their look, where there is no tree to tell.

That is in broken code, whose definitions a parser may dissolve into loose tokens, and in code
that there is no time to parse.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PYTHON = re.compile(
    rb"\n[ \t]*+(?:(?:async )?def (?P<function>\w+)(?=[(\[\r\n]|\Z)|class (?P<class>\w+)(?! [a-z])"
    rb"|(?:from(?= [\w.]+ import\b)|import) (?P<import>[\w.]++)(?! (?!import|as)[a-z]))"
)
_SCRIPT = re.compile(
    rb"\b(?:function\*? (?P<function>[\w$]+)|class (?P<class>[\w$]+)(?= ?[{<\n]| extends)"
    rb"|(?:const|let) (?P<function_>[\w$]+) = (?:async )?(?:\([^()]{0,200}\)|\w+) =>"
    rb"|(?:from|import|require\() ?[\"'](?P<import>[\w@./:-]+)|(?P<hook>use[A-Z]\w*+)\()"
    rb"|(?:\breturn|=>)[\s(]{1,200}+(?P<jsx><)(?:>|[A-Za-z][\w.]*+(?:\s|/?>(?!\()|$))"
)


class Sighting(NamedTuple):
    kind: str
    keyword: int  # a place that is outside any string, if this is code
    start: int  # of the name
    end: int


def skim(source: bytes, language: str) -> Iterator[Sighting]:
    """`source` starts with a line end."""
    is_python = language == "python"
    for match in (_PYTHON if is_python else _SCRIPT).finditer(source):
        group = match.lastgroup or ""
        start, end = match.span(group)
        yield Sighting(group.rstrip("_"), start if is_python else match.start(), start, end)
