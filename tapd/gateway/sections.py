"""A YAML file of settings, read a field at a time, with errors that name the line."""

import re
from difflib import get_close_matches
from math import isfinite
from pathlib import Path
from typing import Any, TypeVar

import orjson
import yaml

from tapd.errors import TapdError
from tapd.llm.jsontext import JsonObject

_T = TypeVar("_T", str, bool)

_MAX_SIZE = 2**20
_MERGE = "tag:yaml.org,2002:merge"


class Section:
    """One mapping of the file. One that is absent or null reads as empty."""

    def __init__(self, node: yaml.Node | None = None, file: str = "", prefix: str = "") -> None:
        self._file, self._prefix = file, prefix
        self._line = node.start_mark.line + 1 if node else 1
        self._members: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        if isinstance(node, yaml.MappingNode):
            self._read_members(node)
        elif node and self._value(node) is not None:
            what = prefix.rstrip(".") or "the file"
            raise TapdError(f"{file}:{self._line}: {what} should hold `name: value` lines")

    def names(self) -> list[str]:
        return list(self._members)

    def allow(self, *names: str) -> None:
        for name in self._members:
            if name not in names:
                close = get_close_matches(name.lower(), names, 1)
                hint = f"did you mean {close[0]}?" if close else f"expected {', '.join(names)}"
                raise self.error(name, f"unknown setting; {hint}")

    def error(self, name: str, why: str) -> TapdError:
        line = self._members[name][0].start_mark.line + 1 if name in self._members else self._line
        return TapdError(f"{self._file}:{line}: {self._prefix}{name}: {why}")

    def section(self, name: str) -> "Section":
        node = self._members[name][1] if name in self._members else None
        return Section(node, self._file, f"{self._prefix}{name}.")

    def holds(self, name: str, kind: type) -> bool:
        return type(self._get(name, None)) is kind

    def get(self, name: str, kind: type[_T], default: _T) -> _T:
        value = self._get(name, default)
        if isinstance(value, kind):
            return value
        raise self.error(name, "expected true or false" if kind is bool else "expected text")

    def matching(self, name: str, pattern: re.Pattern[str]) -> str:
        text = self.get(name, str, "")
        if text and not pattern.fullmatch(text):
            raise self.error(name, "holds characters that are not allowed there")
        return text

    def choice(self, name: str, choices: tuple[str, ...], default: str | None) -> str:
        value = str(self._get(name, default))
        if found := [c for c in choices if c == value] or [
            c for c in choices if c == value.lower()
        ]:
            return found[0]
        raise self.error(name, f"expected one of {', '.join(choices)}")

    def number(self, name: str, default: float, whole: bool) -> float:
        value: float = self._get(name, default)
        if type(value) not in (int, int if whole else float) or value < 0 or not isfinite(value):
            raise self.error(name, f"expected a {'whole ' * whole}number, 0 or more")
        return value

    def strings(self, name: str) -> tuple[str, ...]:
        value = self._get(name, [])
        values = value if type(value) is list else [value]
        if not all(type(item) is str for item in values):
            raise self.error(name, "expected a list of names")
        return tuple(values)

    def as_json(self) -> JsonObject:
        values = {}
        for name in self._members:
            try:
                values[name] = orjson.loads(orjson.dumps(self._get(name, None)))
            except TypeError as error:
                raise self.error(name, f"cannot be sent as JSON: {error}") from error
        return values

    def _read_members(self, node: yaml.MappingNode) -> None:
        own = set()
        for key, value in node.value:
            if key.tag == _MERGE:
                self._members = Section(value, self._file, self._prefix)._members | self._members
                continue
            self._members[name := str(key.value)] = key, value
            if name in own:
                raise self.error(name, "is given twice")
            own.add(name)

    def _get(self, name: str, default: object) -> Any:
        value = self._value(self._members[name][1]) if name in self._members else None
        return default if value is None else value

    def _value(self, node: yaml.Node) -> Any:
        try:
            return yaml.SafeLoader("").construct_document(node)
        except (yaml.YAMLError, ValueError) as error:
            why = getattr(error, "problem", error)
            raise TapdError(f"{self._file}:{node.start_mark.line + 1}: {why}") from error


def read_yaml(path: Path) -> Section:
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_SIZE + 1)
        if len(text) > _MAX_SIZE:
            raise TapdError(f"{path} is larger than {_MAX_SIZE:,} bytes")
        return Section(yaml.compose(text, yaml.SafeLoader), str(path))
    except OSError as error:
        raise TapdError(f"cannot read {path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TapdError(f"{path}:{line}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise TapdError(f"{path} is not text in UTF-8 or UTF-16") from error
    except RecursionError as error:
        raise TapdError(f"{path} is nested too deeply") from error
