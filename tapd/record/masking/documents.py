"""Text in base64: an attached file, or a private key in a manifest."""

import re
from binascii import a2b_base64, b2a_base64
from contextlib import suppress

from tapd.record.masking.found import Found

KIND = "document"  # its `secret` is the decoded text, which is masked and encoded again
_PEM = b"LS0tLS1CRUdJTi"  # -----BEGIN
ANCHORS = (
    *(b'"%b":%b"' % (name, gap) for name in (b"data", b"bytes", b"blob") for gap in (b"", b" ")),
    b";base64,",
    _PEM,
)

_OPENING = re.compile(rb"(?:[A-Za-z0-9+/]{4}){4,16}")
_DOCUMENT = re.compile(rb'(?:"\w+": ?"|;base64,|(?<![A-Za-z0-9+/]))([A-Za-z0-9+/]{16,}+={0,2})')
_BINARY = re.compile(rb"\A%PDF|[\0-\x08\x0e-\x1a\xf8-\xff]")


def may_follow(text: bytes, at: int) -> bool:
    """Spares images, audio and signatures from being decoded."""
    opening = _OPENING.match(text, at)
    return bool(
        opening and (text.endswith(_PEM, 0, at) or not _BINARY.search(a2b_base64(opening[0])))
    )


def find_document(text: bytes, at: int) -> Found | None:
    with suppress(ValueError):
        if document := _DOCUMENT.match(text, at):
            return Found(*document.span(1), KIND, a2b_base64(document[1]))
    return None


def encode(document: bytes) -> str:
    return b2a_base64(document, newline=False).decode()
