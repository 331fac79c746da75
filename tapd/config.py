"""The user's settings: `config.toml` in the store's root."""

from pathlib import Path
from typing import Any

from tapd.errors import TapdError

CONFIG_NAME = "config.toml"
MAX_CONFIG = 2**20


def read_config(root: Path) -> dict[str, Any]:
    """The settings, which are empty if there is no file. Raises TapdError for a bad one."""
    path = root / CONFIG_NAME
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise TapdError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise TapdError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    if len(text) > MAX_CONFIG:
        raise TapdError(f"{path} is longer than {MAX_CONFIG:,} characters: shorten it")

    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise TapdError(f"{path} is not valid TOML: {error}") from error
