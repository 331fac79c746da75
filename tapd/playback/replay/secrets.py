"""Masks a replay's requests as the recording's were, and takes the masks out of its replies."""

import re

from tapd.llm.masks import MASK
from tapd.record.masking import Masker
from tapd.record.masking.found import Found

_MASK = re.compile(MASK.pattern.encode())
_NEEDS_NO_ESCAPE = re.compile(rb"[ !#-\[\]-~]+")


class Secrets(Masker):
    """A model that quoted a secret had been sent it, and so, as a rule, is the replay."""

    def __init__(self, key: bytes) -> None:
        super().__init__(key)
        self._seen: dict[bytes, bytes] = {}
        self.unknown: set[bytes] = set()  # the masks that a reply had to keep

    def restored(self, data: bytes) -> bytes:
        return _MASK.sub(self._secret, data)

    def _secret(self, mask: re.Match[bytes]) -> bytes:
        if mask["fingerprint"] not in self._seen:
            self.unknown.add(mask[0])
        return self._seen.get(mask["fingerprint"], mask[0])

    def _mask(self, found: Found) -> str:
        text = super()._mask(found)
        if _NEEDS_NO_ESCAPE.fullmatch(found.secret) and (mask := _MASK.match(text.encode())):
            self._seen[mask["fingerprint"]] = found.secret
        return text
