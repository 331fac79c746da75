"""Reads agents' own settings files. They are never written, and a broken one counts as empty."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

MAX_BYTES = 64 << 20  # ~/.claude.json, the largest of them, reaches a few megabytes

_VARIABLE = re.compile(r"\{(\w+):([^}]*)\}")


class SettingsFile(NamedTuple):
    """Where an agent keeps settings, and which of them matter. In a key, `*` is any name."""

    # `{NAME:default}` is a variable, and a relative path is sought upwards from the project.
    # `$NAME` is a variable that holds the settings themselves.
    path: str
    urls: tuple[str, ...] = ()  # the keys that name an upstream
    environment: str | None = None  # the key that holds variables; "" for the whole file
    bypasses: tuple[str, ...] = ()  # the keys that outrank tapd's proxy variables

    @property
    def in_project(self) -> bool:
        return not self.path.startswith(("/", "~", "{", "$"))

    def read(self, environment: Mapping[str, str], project: Path) -> Iterator["Document"]:
        if self.path.startswith("$"):
            if text := environment.get(self.path[1:]):
                yield self.parse(self.path, text)
            return
        path = _VARIABLE.sub(lambda found: environment.get(found[1]) or found[2], self.path)
        if path.startswith("~/") and environment.get("HOME"):
            path = environment["HOME"] + path[1:]
        folders = [project] if os.path.isabs(path) else [project, *project.parents]
        for folder in folders:
            if os.path.isfile(candidate := os.path.join(folder, path)):
                yield self.load(Path(candidate))

    def load(self, path: Path) -> "Document":
        try:
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is not a regular file of under {MAX_BYTES >> 20} MB")
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            return Document(self, str(path), None, str(error))
        return self.parse(str(path), text, path.suffix or path.name)

    def parse(self, origin: str, text: str, suffix: str = ".json") -> "Document":
        try:
            content = _PARSERS.get(suffix, _json)(text) if text.strip() else {}
        except (ValueError, RecursionError) as error:
            return Document(self, origin, None, str(error).partition("\n")[0])
        return Document(self, origin, content)


class Document(NamedTuple):
    file: SettingsFile
    origin: str
    content: object
    problem: str = ""

    def find(self, key: str) -> list[object]:
        """Every value at a dotted key."""
        found = [self.content]
        for name in key.split(".") if key else ():
            found = [child for parent in found for child in _children(parent, name)]
        return found

    def texts(self, *keys: str) -> list[str]:
        values = (value for key in keys for value in self.find(key))
        return [value.strip() for value in values if isinstance(value, str) and value.strip()]

    def variables(self) -> dict[str, str]:
        tables = [] if self.file.environment is None else self.find(self.file.environment)
        return {
            name: str(value)
            for table in tables
            if isinstance(table, dict)
            for name, value in table.items()
            if isinstance(name, str) and isinstance(value, str | int) and "\0" not in str(value)
        }


def _children(parent: object, name: str) -> list[object]:
    if isinstance(parent, dict):
        return list(parent.values()) if name == "*" else [parent[name]] if name in parent else []
    return parent if name == "*" and isinstance(parent, list) else []


def _json(text: str) -> object:
    import json

    try:
        return json.loads(text)
    except ValueError:  # comments or trailing commas, which need the far slower reader
        import json5

        return json5.loads(text)


def _toml(text: str) -> object:
    import tomllib

    return tomllib.loads(text)


def _yaml(text: str) -> object:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _dotenv(text: str) -> object:
    from io import StringIO

    from dotenv.parser import parse_stream  # dotenv_values would log each odd line to the terminal

    return {line.key: line.value for line in parse_stream(StringIO(text))}


_PARSERS: dict[str, Callable[[str], object]] = {
    ".toml": _toml,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".env": _dotenv,
}
