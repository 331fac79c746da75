"""The library's price sheets, each looked up once and kept in a file of the store."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import orjson

from tapd import __version__
from tapd.llm.prices.sheets import Sheet
from tapd.python import python_calling

FILE_NAME = "prices.json"
MAX_KEPT = 1000
MAX_NAME = 512

_PATIENCE = 60


class KeptSheets:
    """The file only saves time. It is replaced whole, so a race costs one more look-up."""

    def __init__(self, root: Path) -> None:
        self._path = root / FILE_NAME
        self._sheets: dict[str, Sheet | None] = {}

    def sheet(self, model: str, host: str) -> Sheet | None:
        key = f"{host} {model}"
        if len(key) > MAX_NAME:
            return None
        if key not in self._sheets:
            kept = self._read()
            if key not in kept and (answer := _look_up(model, host)):
                kept = self._read() | {key: orjson.loads(answer)}
                self._write(kept)
            self._sheets[key] = kept.get(key)
        return self._sheets[key]

    def _read(self) -> dict[str, Sheet | None]:
        with suppress(OSError, ValueError):
            match orjson.loads(self._path.read_bytes()):
                case {"version": version, "sheets": dict(sheets)} if version == _version():
                    return sheets
        return {}

    def _write(self, sheets: dict[str, Sheet | None]) -> None:
        latest = dict(list(sheets.items())[-MAX_KEPT:])
        draft = self._path.with_suffix(f".{os.urandom(6).hex()}")
        try:
            draft.touch(0o600)
            draft.write_bytes(orjson.dumps({"version": _version(), "sheets": latest}))
            draft.replace(self._path)
        except OSError:
            with suppress(OSError):
                draft.unlink()


@cache
def _version() -> str:
    # The name of the folder has the version; importlib.metadata would take 20 ms to say it.
    installed = (found for entry in sys.path for found in Path(entry).glob("genai_prices-*-info"))
    return f"tapd-{__version__} {next(installed, Path()).stem}"


def _look_up(model: str, host: str) -> bytes:
    """The sheet as JSON, or nothing if the library could not be asked."""
    import subprocess

    try:
        return subprocess.run(
            python_calling("tapd.llm.prices.library", "main"),
            input=orjson.dumps([model, host]),
            capture_output=True,
            check=True,
            timeout=_PATIENCE,
            start_new_session=True,  # a Ctrl+C that is meant for the agent must not cost a price
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return b""
