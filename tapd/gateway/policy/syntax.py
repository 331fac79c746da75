"""What a piece of code defines, imports and uses, by tree-sitter."""

import re
from collections import defaultdict
from functools import cache
from time import thread_time
from typing import NamedTuple, TypeAlias

import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor

# For each kind of thing (function, class, import, hook, jsx), the name at each place.
Found: TypeAlias = defaultdict[str, dict[int, str]]

_CHUNK = 512  # bytes that the parser gets between looks at the clock
_MAX_NAME = 200
_MAX_DEPTH = 400
# Python's scanner overruns its buffer, and ends the process, at some 400 levels of indentation.
_TOO_WIDE = b" " * 256

_PYTHON = """
(function_definition name: (_) @function)
(class_definition name: (_) @class)
(import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
(import_from_statement module_name: (_) @import)
"""
_SCRIPT = """
(function_declaration name: (_) @function)
(generator_function_declaration name: (_) @function)
(method_definition name: (_) @function)
(variable_declarator name: (identifier) @function value: [(arrow_function) (function_expression)])
(public_field_definition name: (_) @function value: [(arrow_function) (function_expression)])
(class_declaration name: (_) @class)
(abstract_class_declaration name: (_) @class)
(import_statement source: (string (string_fragment) @import))
(export_statement source: (string (string_fragment) @import))
(import_require_clause source: (string (string_fragment) @import))
(call_expression function: [(import) (identifier)] @_loader
  arguments: (arguments . (string (string_fragment) @import))
  (#any-of? @_loader "require" "import"))
(call_expression function: [(identifier) @hook (member_expression property: (_) @hook)]
  (#match? @hook "^use[A-Z]"))
"""
_JSX = "[(jsx_opening_element) (jsx_self_closing_element)] @jsx"

# Recovery from an error can dissolve a definition into loose tokens. These find it again.
_BROKEN_PYTHON = re.compile(
    rb"\n[ ]*+(?:(?:async )?def (?P<function>\w+)|class (?P<class>\w+)"
    rb"|(?:from(?= [\w.]+ import\b)|import) (?P<import>[\w.]+))"
)
_BROKEN_SCRIPT = re.compile(
    rb"\b(?:function\*? (?P<function>[\w$]+)|class (?P<class>[\w$]+)(?= ?[{<\n]| extends)"
    rb"|(?:const|let) (?P<function_>[\w$]+) = (?:async )?(?:\([^()]{0,200}\)|\w+) =>"
    rb"|(?:from|import|require\() ?[\"'](?P<import>[\w@./:-]+)|(?P<hook>use[A-Z]\w*+)\()"
    rb"|(?:\breturn|=>)[\s(]{1,200}+(?P<jsx><)(?:>|[A-Za-z][\w.]*+(?:\s|/?>(?!\()|$))"
)
_PROSE = ("comment", "string", "string_content", "string_fragment", "template_string", "jsx_text")


class Syntax(NamedTuple):
    found: Found
    is_broken: bool
    is_whole: bool  # False where time ran out


def read_syntax(code: str, language: str, deadline: float) -> Syntax:
    """The parser meets the end of the code early once `thread_time()` passes `deadline`."""
    source = b"\n" + code.encode(errors="replace")
    grammar = "python" if language == "python" else "tsx"
    if grammar == "python":
        source = source.replace(b"\t", b" " * 8).replace(b"\r", b"").replace(b"\\\n", b" ")
        source = source.replace(_TOO_WIDE, b"")
    root, is_whole = _parse(grammar, source, deadline)
    if root.has_error and language == "typescript":  # `<T>value` is a cast where there is no JSX
        plain, is_plain_whole = _parse("typescript", source, deadline)
        if is_plain_whole and not plain.has_error:
            grammar, root = "typescript", plain
    found: Found = defaultdict(dict)
    for kind, nodes in _captures(grammar, root).items():
        for node in nodes:
            found[kind][node.start_byte] = _name(source, node.start_byte, node.end_byte)
    if root.has_error:
        _recover(found, _BROKEN_PYTHON if grammar == "python" else _BROKEN_SCRIPT, source, root)
    return Syntax(found, root.has_error, is_whole)


def _parse(grammar: str, source: bytes, deadline: float) -> tuple[Node, bool]:
    is_whole = True

    def read(offset: int, _: object) -> bytes:
        nonlocal is_whole
        is_whole = is_whole and thread_time() < deadline
        return source[offset : offset + _CHUNK] if is_whole else b""

    return _tools(grammar)[0].parse(read).root_node, is_whole


def _captures(grammar: str, root: Node) -> dict[str, list[Node]]:
    cursor = QueryCursor(_tools(grammar)[1])
    cursor.set_max_start_depth(_MAX_DEPTH)
    return cursor.captures(root)


def _recover(found: Found, pattern: re.Pattern[bytes], source: bytes, root: Node) -> None:
    for match in pattern.finditer(source):
        group = match.lastgroup or ""
        named, (start, end) = found[group.rstrip("_")], match.span(group)
        if start not in named:
            first = start if pattern is _BROKEN_PYTHON else match.start()
            node = root.descendant_for_byte_range(first, first + 1)
            if not node or node.type not in _PROSE:
                named[start] = _name(source, start, end)


def _name(source: bytes, start: int, end: int) -> str:
    return source[start : min(end, start + _MAX_NAME)].decode(errors="replace")


@cache
def _tools(grammar: str) -> tuple[Parser, Query]:
    load, patterns = {
        "python": (tree_sitter_python.language, _PYTHON),
        "typescript": (tree_sitter_typescript.language_typescript, _SCRIPT),
        "tsx": (tree_sitter_typescript.language_tsx, _SCRIPT + _JSX),  # JavaScript is a subset
    }[grammar]
    language = Language(load())
    return Parser(language), Query(language, patterns)
