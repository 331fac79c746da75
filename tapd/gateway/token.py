"""The token that callers need."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tapd.errors import TapdError
from tapd.files import read_or_create

VARIABLE = "TAPD_GATEWAY_TOKEN"


class Token(NamedTuple):
    value: str
    source: str  # the variable or the file that holds it
    is_new: bool = False


def own_token(root: Path, variables: Mapping[str, str]) -> Token:
    """The one that the user has set, else the one in the store, which is made on first use."""
    if given := variables.get(VARIABLE, "").strip():
        return Token(given, VARIABLE)
    path, fresh = root / "gateway-token", f"tapd-{secrets.token_hex(20)}"
    kept = read_or_create(path, f"{fresh}\n".encode()).decode("utf-8-sig", "replace").strip()
    if not kept:
        raise TapdError(f"{path} is empty: delete it to get a new token")
    return Token(kept, str(path), kept == fresh)
