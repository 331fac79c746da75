"""What each Claude model accepts, told from its name."""

import re
from functools import lru_cache
from typing import NamedTuple

_VERSION = re.compile(r"claude-(?:([a-z]+)-)?(\d{1,2})(?!\d)(?:[-.](\d{1,2})(?!\d))?")


class Abilities(NamedTuple):
    """The defaults are for another vendor's model behind Anthropic's API."""

    max_tokens: int = 8192  # to ask for when the client names no limit
    thinking: str = "enabled"  # or adaptive, or empty for none
    sampling: int = 2  # how many of temperature and top_p may be set
    structured_output: bool = True


@lru_cache(maxsize=256)
def abilities(model: str) -> Abilities:
    found = _VERSION.search(model)
    if "claude-fable" in model or "claude-mythos" in model:
        version = (5, 0)
    elif found:
        version = int(found[2]), int(found[3] or 0)
    else:
        return Abilities()
    return Abilities(
        max_tokens=32000 if version >= (3, 7) else 8192 if version >= (3, 5) else 4096,
        thinking="adaptive" if version >= (4, 6) else "enabled" if version >= (3, 7) else "",
        sampling=0 if version >= (4, 7) else 1 if version >= (4, 1) else 2,
        structured_output=version >= (4, 1),
    )
