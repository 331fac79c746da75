"""Recognises a tool call that edits a file, in the forms that agents use."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

import orjson

from tapd.insight.blocks import leaves
from tapd.insight.textdiff import compare_text
from tapd.llm.jsontext import Json, JsonObject

_PATH_KEYS = ("file_path", "path", "filePath", "absolute_path", "target_file", "notebook_path")
_REPLACEMENTS = (
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_text", "new_text"),
)
_PATCH = "*** Begin Patch\n"
_QUOTED_PATCH = r'"\*\*\* Begin Patch\\n(?:[^"\\]|\\.)*+"'  # Codex runs its tools from JavaScript
_PATCHED_FILE = r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.*)\n"
_MARKER = r"@@|\*\*\* (End|Move)"


def path_in(arguments: Json) -> str:
    given = arguments if type(arguments) is dict else {}
    return next((given[key] for key in _PATH_KEYS if type(given.get(key)) is str), "")


def edits_in(arguments: Json) -> list[JsonObject]:
    """Each replacement that the call asks for: its file, and the pieces of its diff."""
    return [
        {"path": path, "pieces": compare_text(old, new, context=None)}
        for path, old, new in (*_replacements(arguments), *_patches(arguments))
    ]


def _replacements(arguments: Json) -> Iterator[tuple[str, str, str]]:
    listed = arguments.get("edits") if type(arguments) is dict else None
    for edit in listed if type(listed) is list else [arguments]:
        for old, new in _REPLACEMENTS if type(edit) is dict else ():
            if type(edit.get(old)) is type(edit.get(new)) is str:
                yield path_in(edit) or path_in(arguments), edit[old], edit[new]


def _patches(arguments: Json) -> Iterator[tuple[str, str, str]]:
    """The hunks of OpenAI's `apply_patch`."""
    for text in _texts(arguments):
        if _PATCH in text:
            _, *files = re.split(_PATCHED_FILE, text.partition("\n*** End Patch")[0] + "\n")
            for path, patch in zip(files[::2], files[1::2], strict=True):
                for hunk in _hunks(patch):
                    yield path, _side(hunk, without="+"), _side(hunk, without="-")


def _texts(arguments: Json) -> Iterator[str]:
    for _, leaf in leaves(arguments):
        if type(leaf) is str:
            yield leaf
            with suppress(ValueError):
                yield from map(orjson.loads, re.findall(_QUOTED_PATCH, leaf))


def _hunks(patch: str) -> list[list[str]]:
    groups = groupby(patch.split("\n")[:-1], lambda line: not re.match(_MARKER, line))
    return [list(lines) for is_hunk, lines in groups if is_hunk] or [[]]


def _side(hunk: list[str], without: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk if not line.startswith(without))
