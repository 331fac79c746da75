"""Names and ids that every API accepts. The same one always gives the same, so caches hold."""

import re
from hashlib import blake2b
from random import randbytes
from typing import NamedTuple

_MAX_NAME = 64
_UNSAFE = re.compile(r"[^a-zA-Z0-9_-]")


class ToolName(NamedTuple):
    """A tool as its client knows it."""

    name: str
    namespace: str = ""
    free_form: bool = False  # takes text, which a model without such tools passes as `input`

    @property
    def portable(self) -> str:
        """The one flat name under which any model can be offered the tool."""
        bare = self.namespace in ("", "functions")
        return portable(self.name if bare else f"{self.namespace}__{self.name}")


def portable(name: str, limit: int = _MAX_NAME) -> str:
    """`name`, or if it is too long or has odd characters, a likeness that no other name has."""
    if len(name) <= limit and not _UNSAFE.search(name):
        return name
    digest = blake2b(name.encode(), digest_size=6).hexdigest()
    return f"{_UNSAFE.sub('_', name)[: limit - len(digest) - 1]}_{digest}"


def fresh_id(prefix: str) -> str:
    return prefix + randbytes(12).hex()
